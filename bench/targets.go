package main

const (
	// goal is how many times faster than its fastest peer a case should be, unless
	// it has a target of its own.
	goal = 2

	// fastest stands for whichever peer of a case is.
	fastest = ""

	// bare is the same work with no guard at all: a floor, not a peer.
	bare = "bare"

	// parallel is the mode with a goroutine for each core.
	parallel = "parallel"
)

// ratios says how many times faster than each peer we should be.
type ratios map[string]float64

type target struct {
	serial, parallel ratios
	atMost           map[string]float64 // limits on our other figures, by unit
}

func inBothModes(r ratios) target { return target{serial: r, parallel: r} }

var newKeys = inBothModes(ratios{"xsync": 1, "go-cache": 1.7})

var targets = map[string]target{
	"BreakerPermit":          inBothModes(ratios{"go-resiliency": 1.5, "failsafe-go": 3, "gobreaker": 10}),
	"BreakerDo":              inBothModes(ratios{"go-resiliency": 1.2}),
	"BreakerFailures":        inBothModes(ratios{"go-resiliency": 2}),
	"BreakerRateCalls":       inBothModes(ratios{"bytedance": 2}),
	"BreakerRateTime":        inBothModes(ratios{"bytedance": 1.7, "failsafe-go": 4}),
	"BreakerOpen":            inBothModes(ratios{"gobreaker": 8}),
	"CooldownHit":            inBothModes(ratios{"xsync": 1.5, "ttlcache": 2, "otter": 2}),
	"CooldownMillion":        inBothModes(ratios{"go-cache": 1.3}),
	"CooldownTwoKeys":        inBothModes(ratios{"xsync": 2}),
	"CooldownNewKeys":        newKeys,
	"CooldownNewKeysOneCore": newKeys,
	"CooldownGrowth":         {atMost: map[string]float64{"B/key": 100, "worst-ms": 2}},
	"StormRecord":            {serial: ratios{"ratecounter": 1.4}, parallel: ratios{"ratecounter": 4}},
	"AggregatorAdd":          inBothModes(ratios{"channel": 3}),
	"Bulkhead":               {serial: ratios{"x-sync": 2}},
	"Composed": {
		serial:   ratios{"failsafe-go": 20},
		parallel: ratios{"failsafe-go": 20},
		atMost:   map[string]float64{"allocs/op": 0},
	},
}

// ratiosFor returns the case's own ratios, or else the goal.
func (t target) ratiosFor(mode string) ratios {
	own := t.serial
	if mode == parallel {
		own = t.parallel
	}
	if own == nil {
		return ratios{fastest: goal}
	}
	return own
}
