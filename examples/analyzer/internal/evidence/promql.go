package evidence

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"
)

// Prometheus's own parser would bring most of Prometheus with it. Finding the
// outermost operator needs only strings, comments and brackets to be understood.
var (
	opaque     = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`" + `|#.*`)
	union      = regexp.MustCompile(`(?i)(?:^|[^\w:])(or)(?:[^\w:]|$)`)
	condition  = regexp.MustCompile(`(?i)(?:^|[^\w:])(and|unless)(?:[^\w:]|$)`)
	comparison = regexp.MustCompile(`(==|!=|<=|>=|<|>)`)
	boolean    = regexp.MustCompile(`(?i)^\s*bool\b`)
	enclosed   = regexp.MustCompile(`^\(_*\)$`)
	joined     = regexp.MustCompile(`(?i)^(\(_*\))\s*\*\s*on\s*\(`)
	forecast   = regexp.MustCompile(`^predict_linear\s*\((?s:(.+))\[[^\[\]]+\]\s*,[^,]+\)$`)
	constant   = regexp.MustCompile(`^[-+*/^()\s]*[\d.][-+*/^()\s\d.eE]*$`)
)

// measure is the quantity that a rule watches, and the side on which it alerts.
type measure struct {
	expr         string
	above, below bool
}

// unfilter takes the filters off a rule. The rule x > 90 has values only while
// it fires; x shows how it got there. What is not understood is left as it is.
func unfilter(expr string) measure {
	expr = strings.TrimSpace(opaque.ReplaceAllStringFunc(expr, func(match string) string {
		if match[0] == '#' {
			return ""
		}
		return match
	}))
	outer := outermost(expr)
	split := func(operator *regexp.Regexp) (left, op, right string, ok bool) {
		at := operator.FindStringSubmatchIndex(outer)
		if at == nil {
			return "", "", "", false
		}
		return expr[:at[2]], expr[at[2]:at[3]], expr[at[3]:], true
	}

	if enclosed.MatchString(outer) {
		return unfilter(expr[1 : len(expr)-1])
	}
	if left, _, right, ok := split(union); ok {
		// Unfiltered, the left side would hide the series that fire on the right.
		if a, b := unfilter(left), unfilter(right); a.expr == b.expr {
			return measure{a.expr, a.above && b.above, a.below && b.below}
		}
		return measure{expr: expr}
	}
	if left, _, _, ok := split(condition); ok {
		return unfilter(left)
	}
	if left, op, right, ok := split(comparison); ok {
		if boolean.MatchString(right) {
			return measure{expr: expr}
		}
		above, below := op[0] == '>', op[0] == '<'
		if constant.MatchString(left) {
			return measure{unfilter(right).expr, below, above}
		}
		return measure{unfilter(left).expr, above, below}
	}
	if at := joined.FindStringSubmatchIndex(outer); at != nil {
		// The filter is inside, and the product only adds labels from an info metric.
		inner := unfilter(expr[:at[3]])
		inner.expr = "(" + inner.expr + ")" + expr[at[3]:]
		return inner
	}
	if match := forecast.FindStringSubmatch(expr); match != nil && strings.Count(outer, "(") == 1 {
		return unfilter(match[1])
	}
	return measure{expr: expr}
}

// outermost returns expr with all that is inside strings and brackets blanked out.
func outermost(expr string) string {
	outer := []byte(opaque.ReplaceAllStringFunc(expr, func(match string) string { return strings.Repeat("_", len(match)) }))
	depth := 0
	for i, c := range outer {
		if c == ')' || c == ']' || c == '}' {
			depth--
		}
		if depth > 0 {
			outer[i] = '_'
		}
		if c == '(' || c == '[' || c == '{' {
			depth++
		}
	}
	return string(outer)
}

// narrow limits expr to the series that agree with one of the label sets. Without
// its filter, a rule may cover every pod of a cluster.
func narrow(expr string, sets []model.Metric) string {
	names := map[string]bool{}
	var choices []string
	for _, set := range sets {
		choice := "vector(1)"
		for _, name := range slices.Sorted(maps.Keys(set)) {
			if name == model.MetricNameLabel || !model.LegacyValidation.IsValidLabelName(string(name)) {
				continue
			}
			names[string(name)] = true
			value := strings.ReplaceAll(string(set[name]), "$", "$$") // A replacement expands $1.
			choice = fmt.Sprintf(`label_replace(%s, "%s", %s, "", "")`, choice, name, strconv.Quote(value))
		}
		choices = append(choices, choice)
	}
	return fmt.Sprintf("(%s) and on (%s) (%s)",
		expr, strings.Join(slices.Sorted(maps.Keys(names)), ", "), strings.Join(choices, " or "))
}
