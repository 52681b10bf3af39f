package notify

import (
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/alert"
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

type discordMessage struct {
	Embeds          []discordEmbed `json:"embeds"`
	AllowedMentions struct {
		Parse []string `json:"parse"`
	} `json:"allowed_mentions"`
}

type discordEmbed struct {
	Title       string `json:"title"`
	Description string `json:"description"`
	URL         string `json:"url,omitempty"`
	Color       int    `json:"color"`
}

func newDiscord(webhook secret.Value) *service {
	return &service{
		name: "discord", variable: "DISCORD_WEBHOOK_URL", url: webhook, revocable: true,
		pace: pace{every: 2 * time.Second, burst: 5},
		// Without wait, Discord answers before it knows that the message was saved.
		route: func(u *url.URL) {
			query := u.Query()
			query.Set("wait", "true")
			u.RawQuery = query.Encode()
		},
		payload: discordPayload,
	}
}

func discordPayload(n notice.Notification) any {
	title, description := fitEscaped(n, 256, 4096, escapeMarkdown)
	embed := discordEmbed{Title: title, Description: description, Color: 0x3b82f6}
	switch {
	case n.Kind == notice.KindResolved:
		embed.Color = 0x16a34a
	case n.Severity == alert.Critical:
		embed.Color = 0xdc2626
	case n.Severity == alert.Warning:
		embed.Color = 0xf59e0b
	}
	if isWebLink(n.Link) {
		embed.URL = n.Link
	}
	m := discordMessage{Embeds: []discordEmbed{embed}}
	m.AllowedMentions.Parse = []string{}
	return m
}

// markdown matches a bare link, or else text whose last character Discord reads
// as formatting, a mention, or the start of a link under another name.
var markdown = regexp.MustCompile("https?://[A-Za-z0-9][-A-Za-z0-9._~:/?#@!$&+,;=%]*|[\\\\*_~`|<>#@]|\\]\\(")

// escapeMarkdown leaves links as they are, since a backslash would break them.
func escapeMarkdown(text string) string {
	return markdown.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, "http") {
			return match
		}
		last := len(match) - 1
		return match[:last] + `\` + match[last:]
	})
}
