package notify

import (
	"strings"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

type slackMessage struct {
	Text     string       `json:"text"` // what a push notification shows
	Markdown bool         `json:"mrkdwn"`
	Unfurl   bool         `json:"unfurl_links"`
	Blocks   []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

type slackText struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Emoji    *bool  `json:"emoji,omitempty"`
	Verbatim bool   `json:"verbatim,omitempty"`
}

var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func newSlack(webhook secret.Value) *service {
	return &service{
		name: "slack", variable: "SLACK_WEBHOOK_URL", url: webhook, revocable: true,
		pace: pace{every: time.Second, burst: 1}, payload: slackPayload,
	}
}

// slackPayload uses plain text, since mrkdwn has no way to escape * and _.
// Links are not clickable there, so a last block repeats them.
func slackPayload(n notice.Notification) any {
	title, body := fitEscaped(n, 150, 3000, slackEscapes.Replace)
	plain := func(text string) slackText { return slackText{Type: "plain_text", Text: text, Emoji: new(false)} }
	m := slackMessage{Text: title + "\n" + body, Blocks: []slackBlock{{"header", plain(title)}, {"section", plain(body)}}}

	var links []string
	add := func(link, label string) {
		if link = slackEscapes.Replace(link); isWebLink(link) {
			links = append(links, "<"+link+"|"+label+">")
		}
	}
	add(n.Link, "Details")
	if len(n.Incidents) == 1 {
		add(n.Incidents[0].Runbook, "Runbook")
	}
	if len(links) > 0 {
		m.Blocks = append(m.Blocks, slackBlock{"section", slackText{Type: "mrkdwn", Text: strings.Join(links, " · "), Verbatim: true}})
	}
	return m
}
