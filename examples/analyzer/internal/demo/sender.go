package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// alert is in the form that Alertmanager sends.
type alert struct {
	Status      string            `json:"status"`
	Fingerprint string            `json:"fingerprint"`
	StartsAt    time.Time         `json:"startsAt"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

type rule struct{ name, severity, summary string }

func (r rule) pods(namespace, workload string, count int) []alert {
	alerts := make([]alert, count)
	for n := range alerts {
		pod := fmt.Sprintf("%s-%d", workload, n)
		alerts[n] = alert{
			Fingerprint: r.name + "/" + pod,
			Labels:      map[string]string{"alertname": r.name, "severity": r.severity, "namespace": namespace, "pod": pod},
			Annotations: map[string]string{"summary": r.summary, "runbook_url": "https://runbooks.example.com/" + strings.ToLower(r.name)},
		}
	}
	return alerts
}

// sender plays Alertmanager, and counts the firing alerts that got a 202.
type sender struct {
	url, secret string
	start       time.Time

	sent     int
	accepted map[string]bool
}

func (s *sender) post(ctx context.Context, alerts []alert, status string) error {
	alerts = slices.Clone(alerts)
	for n := range alerts {
		alerts[n].Status, alerts[n].StartsAt = status, s.start
	}
	body, err := json.Marshal(map[string][]alert{"alerts": alerts})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+s.secret)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusAccepted {
		return fmt.Errorf("the webhook answered %s", response.Status)
	}
	if status == "firing" {
		s.sent += len(alerts)
		for _, a := range alerts {
			s.accepted[a.Fingerprint] = true
		}
	}
	return nil
}
