package rules

import (
	"fmt"
	"math"
	"regexp"
	"time"

	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

var (
	aboutDisk  = regexp.MustCompile(`(?i)disk|file ?system|persistent ?volume|volume_stats|pvc|inode`)
	aboutSpace = regexp.MustCompile(`(?i)full|fill|space|usage|used|avail|free|capacity|out ?of`)
	notSpace   = regexp.MustCompile(`(?i:latency|read(?:[^oy]|$)|writ|error|pressure|throughput|iops|saturat|busy|_io_|\bi/?o\b)|IO`)
	aboutFiles = regexp.MustCompile(`(?i)inode|filesystem_?files|OutOfFiles`)

	matchers  = regexp.MustCompile(`\{[^{}]*\}`)
	isChange  = regexp.MustCompile(`deriv|delta|rate\(|increase|predict_linear`)
	isPercent = regexp.MustCompile(`(?i)\b100\b|percent|pct`)
	isRatio   = regexp.MustCompile(`(?i)/\s*[^\s\d]|ratio`)
	isBytes   = regexp.MustCompile(`^\w+_bytes$`)
	hasUnit   = regexp.MustCompile(`(?i)bytes|_[kmgt]i?b\b|files|inodes`)
)

// horizon is how far ahead an hour's trend is worth extending.
const horizon = 30 * 24 * time.Hour

// fillingDisk reports a disk that is short of room, and when it will have none.
func (v view) fillingDisk() *finding {
	var (
		query    incident.Query
		measured string
	)
	if v.Evidence.Query != nil {
		query = *v.Evidence.Query
		measured = matchers.ReplaceAllString(query.Measured, "")
	}
	topic := v.lead.Name + " " + measured
	if !aboutDisk.MatchString(topic) || !aboutSpace.MatchString(topic+" "+v.summary()) || notSpace.MatchString(topic) {
		return nil
	}

	lack, du := "space", []string{"du", "-xh", "-d", "2"}
	if aboutFiles.MatchString(topic) {
		lack, du = "inodes", []string{"du", "-x", "--inodes", "-d", "2"}
	}
	found := &finding{
		cause: sentence(incident.Join(": ", "The disk of "+v.subjects()+" is running out of "+lack, v.summary())),
		next:  "Find what grows there, and remove it or enlarge the volume.",
	}
	subject := v.lead.Subject()
	if worst, ok := fullest(query, measured); ok && !isChange.MatchString(measured) {
		subject = worst.subject
		found.cause = "The disk of " + subject + " " + worst.outlook(lack)
		if v.Firing > 1 {
			found.cause += fmt.Sprintf(" It is one of %d that alert.", v.Firing)
		}
	}
	for _, member := range v.Alerts {
		if mount := member.Labels["mountpoint"]; mount != "" && member.Subject() == subject {
			found.next = "Remove what grows, or enlarge the volume. To find it, run on that host: " + command(append(du, "--", mount)...)
		}
	}
	return found
}

// disk is one series, read as the room on a disk.
type disk struct {
	subject string
	level   string        // as in "94% used"
	full    bool          // no room is left
	until   time.Duration // when it will be full; zero if it is not filling
	over    time.Duration // the period that the trend covers; zero if there is none
}

func (d disk) outlook(lack string) string {
	switch {
	case d.full:
		return fmt.Sprintf("is full: it has run out of %s (%s).", lack, d.level)
	case d.until > 0:
		return fmt.Sprintf("is filling up (%s: %s), and will be full in about %s at the rate of the last %s.", lack, d.level, span(d.until), span(d.over))
	case d.over > 0:
		return fmt.Sprintf("alerts on its %s (%s), but has hardly filled in the last %s.", lack, d.level, span(d.over))
	}
	return fmt.Sprintf("is running out of %s (%s).", lack, d.level)
}

// fullest returns the disk that will be full first.
func fullest(query incident.Query, measured string) (worst disk, ok bool) {
	urgency := func(d disk) time.Duration {
		if d.full || d.until > 0 {
			return d.until
		}
		return horizon
	}
	for _, series := range query.Series {
		if d, readable := readDisk(query, measured, series); readable && (!ok || urgency(d) < urgency(worst)) {
			worst, ok = d, true
		}
	}
	return worst, ok
}

// readDisk needs to know where the series ends up when the disk is full. A rule
// that alerts below a limit watches what is free, and ends at zero. One that
// alerts above watches what is used, and has a known end only as a share.
func readDisk(query incident.Query, measured string, series incident.Series) (disk, bool) {
	if len(series.Points) == 0 || series.Value == "" || query.Above == query.Below {
		return disk{}, false
	}
	value := series.Points[len(series.Points)-1].Value
	var whole float64
	switch {
	case value <= 100 && isPercent.MatchString(measured):
		whole = 100
	case value <= 1 && isRatio.MatchString(measured):
		whole = 1
	case query.Above && value > 1 && value <= 100 && !hasUnit.MatchString(measured):
		whole = 100
	case query.Above:
		return disk{}, false
	}

	d := disk{subject: series.Subject, level: series.Value}
	if whole > 0 {
		d.level = fmt.Sprintf("%.3g%%", 100*value/whole)
	} else if isBytes.MatchString(measured) {
		d.level = fmt.Sprintf("%.2f GiB", value/(1<<30))
	}
	room := func(p incident.Point) float64 { return p.Value }
	if query.Above {
		d.level, room = d.level+" used", func(p incident.Point) float64 { return whole - p.Value }
	} else {
		d.level += " free"
	}
	if d.full = room(series.Points[len(series.Points)-1]) <= 0; !d.full {
		d.until, d.over = project(series.Points, room)
	}
	return d, true
}

// project extends the current run of filling, which began when the disk last had
// most room. An average over the whole window would be far too calm about a disk
// that began to fill ten minutes ago.
func project(points []incident.Point, room func(incident.Point) float64) (until, over time.Duration) {
	if len(points) < 3 {
		return 0, 0
	}
	last, start := len(points)-1, 0
	for i, point := range points {
		// A rise of a hundredth is noise. A larger one is a clean-up, and starts a new run.
		if room(point) >= room(points[start]) || i > 0 && room(point) > 1.01*room(points[i-1]) {
			start = i
		}
	}
	if start == last {
		start = 0
	}
	seconds := func(from int) float64 {
		lost := room(points[from]) - room(points[last])
		if lost <= 0 {
			return math.Inf(1)
		}
		return room(points[last]) / lost * points[last].At.Sub(points[from].At).Seconds()
	}
	// The last quarter of the run shows whether it has stopped, or has sped up.
	lately := last - max((last-start)/4, 1)
	if seconds(lately) > horizon.Seconds() {
		return 0, points[last].At.Sub(points[lately].At)
	}
	if seconds(lately) < seconds(start)/2 {
		start = lately
	}
	return max(time.Duration(seconds(start)*float64(time.Second)), time.Second), points[last].At.Sub(points[start].At)
}
