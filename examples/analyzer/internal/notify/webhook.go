package notify

import (
	"github.com/breakwater/breakwater/examples/analyzer/internal/notice"
	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

type webhookMessage struct {
	Version int `json:"version"`
	notice.Notification
	Body string `json:"body"`
}

func newWebhook(target secret.Value) *service {
	return &service{
		name: "webhook", variable: "NOTIFY_WEBHOOK_URL", url: target,
		payload: func(n notice.Notification) any { return webhookMessage{Version: 1, Notification: n, Body: n.Body()} },
	}
}
