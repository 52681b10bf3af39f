package notify

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
)

var ntfyTopic = regexp.MustCompile(`^[-_A-Za-z0-9]{1,64}$`)

type ntfyMessage struct {
	Topic    string   `json:"topic"`
	Title    string   `json:"title"`
	Message  string   `json:"message"`
	Priority int      `json:"priority"`
	Tags     []string `json:"tags"`
	Click    string   `json:"click,omitempty"`
}

func newNtfy(cfg Config) (*service, error) {
	s := &service{
		name: "ntfy", variable: "NTFY_PUBLISH_URL", url: cfg.NtfyURL, token: cfg.NtfyToken,
		// The server's default allows 60 at once, which others at our address share.
		pace: pace{every: 5 * time.Second, burst: 50},
	}
	topic := strings.TrimSpace(cfg.NtfyTopic)
	if !s.url.IsSet() && topic == "" && !s.token.IsSet() {
		return s, nil
	}
	u, err := s.parseURL()
	if err != nil {
		return nil, fmt.Errorf("notify: %w", err)
	}
	if topic == "" {
		topic = path.Base(u.Path)
	}
	if !ntfyTopic.MatchString(topic) {
		return nil, errors.New(`notify: NTFY_PUBLISH_TOPIC must be 1 to 64 letters, digits, "-" or "_"`)
	}
	// JSON that is posted to the topic's own URL would arrive as literal text.
	s.route = func(u *url.URL) {
		u.Path, u.RawPath = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/"+topic)+"/", ""
	}
	s.payload = func(n notice.Notification) any { return ntfyPayload(topic, n) }
	return s, nil
}

func ntfyPayload(topic string, n notice.Notification) ntfyMessage {
	// Measuring the JSON keeps the whole request under ntfy's 8 kB as well.
	encoded := func(text string) int { return len(encode(text)) - len("\"\"\n") }
	m := ntfyMessage{
		Topic:   topic,
		Title:   notice.Limit{Max: 256, Size: encoded}.Cut(n.Title),
		Message: n.Fit(notice.Limit{Max: 4095, Size: encoded}),
	}
	switch {
	case n.Kind == notice.KindResolved:
		m.Priority, m.Tags = 2, []string{"white_check_mark"}
	case n.Severity == alert.Critical:
		m.Priority, m.Tags = 5, []string{"rotating_light"}
	case n.Severity == alert.Warning:
		m.Priority, m.Tags = 4, []string{"warning"}
	default:
		m.Priority, m.Tags = 3, []string{"information_source"}
	}
	if isWebLink(n.Link) {
		m.Click = n.Link
	}
	return m
}
