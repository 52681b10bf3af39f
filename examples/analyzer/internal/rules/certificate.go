package rules

import (
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

var (
	aboutCertificate = regexp.MustCompile(`(?i)cert|ssl|tls|x509`)
	aboutExpiry      = regexp.MustCompile(`(?i)expir|not_after`)
	// timeLeft matches the usual rule, without its spaces and matchers: a timestamp
	// less time(), in seconds or in days.
	timeLeft = regexp.MustCompile(`^[\w:(),\[\]]+-time\(\)\)?(/86400|/3600/24|/24/3600|/60/60/24)?$`)
)

func (v view) expiringCertificate() *finding {
	var query incident.Query
	if v.Evidence.Query != nil {
		query = *v.Evidence.Query
	}
	measured := strings.Join(strings.Fields(matchers.ReplaceAllString(query.Measured, "")), "")
	if topic := v.lead.Name + " " + measured + " " + v.summary(); !aboutCertificate.MatchString(topic) || !aboutExpiry.MatchString(topic) {
		return nil
	}
	found := &finding{
		cause: sentence(incident.Join(": ", "A certificate of "+v.subjects()+" is near or past its expiry", v.summary())),
		next:  "Renew the certificate and reload what serves it. If renewal is automatic, find out why it has not happened.",
	}
	form := timeLeft.FindStringSubmatch(measured)
	if form == nil || len(query.Series) == 0 || len(query.Series[0].Points) == 0 || query.Series[0].Value == "" {
		return found
	}
	series := query.Series[0]
	seconds := series.Points[len(series.Points)-1].Value
	if form[1] != "" {
		seconds *= 86400
	}
	switch left := time.Duration(seconds * float64(time.Second)); {
	case math.Abs(seconds) > 20*365*86400: // An exporter that has no date gives zero, which is in 1970.
	case query.Cleared:
		found.cause = "The certificate of " + series.Subject + " now has " + span(left) + " left, so it seems to have been renewed."
		found.next = "Nothing, if the alert resolves."
	case left > 0:
		found.cause = "The certificate of " + series.Subject + " expires in " + span(left) + "."
	default:
		found.cause = "The certificate of " + series.Subject + " expired " + span(left) + " ago."
	}
	return found
}
