package dashboard

import (
	"maps"
	"slices"
	"strings"

	"github.com/breakwater/breakwater/examples/analyzer/internal/store"
)

// verdict answers "was I told?" in a sentence.
type verdict struct {
	Tone tone   `json:"-"`
	Told bool   `json:"told"` // a channel has taken a notification
	Text string `json:"text"`
}

func judge(d *store.Dossier) verdict {
	channels := map[store.DeliveryState]map[string]bool{store.DeliveryDone: {}, store.DeliveryPending: {}, store.DeliveryDead: {}}
	for _, n := range d.Notifications {
		for _, delivery := range n.Deliveries {
			channels[delivery.State][delivery.Channel] = true
		}
	}
	names := func(state store.DeliveryState) string {
		return strings.Join(slices.Sorted(maps.Keys(channels[state])), ", ")
	}
	done, pending, dead := names(store.DeliveryDone), names(store.DeliveryPending), names(store.DeliveryDead)
	switch {
	case done != "" && dead != "":
		return verdict{toneWarn, true, "Told on " + done + ", but a message to " + dead + " could not be delivered."}
	case done != "" && pending != "":
		return verdict{toneWait, true, "Told on " + done + ". A message to " + pending + " is still waiting to go out."}
	case done != "":
		return verdict{toneOK, true, "Told on " + done + "."}
	case dead != "":
		return verdict{toneDown, false, "Not told: the message to " + dead + " could not be delivered."}
	case pending != "":
		return verdict{toneWait, false, "Not told yet: the message to " + pending + " is waiting to go out."}
	case named(&d.Incident) > 0:
		return verdict{toneIdle, true, "Told, in a notification that is no longer on record."}
	case len(d.Digests) > 0:
		return verdict{toneWait, false, "Not told yet: it is held for a digest."}
	default:
		return verdict{toneWait, false, "Not told yet: it is waiting for its analysis."}
	}
}
