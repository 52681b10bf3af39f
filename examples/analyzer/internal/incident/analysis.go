package incident

import "time"

// Analyst names who wrote an analysis.
type Analyst string

// The analysts.
const (
	Anthropic Analyst = "anthropic"
	OpenAI    Analyst = "openai"
	Cache     Analyst = "cache" // a model's analysis of an earlier incident of the same group
	Rules     Analyst = "rules"
)

// Analysis says what broke and what to do, in plain text. It is stored as JSON.
type Analysis struct {
	Analyst  Analyst  `json:"analyst"`
	Model    string   `json:"model,omitempty"`
	Cause    string   `json:"cause"` // a sentence or two; a digest shows this alone
	Evidence []string `json:"evidence,omitempty"`
	NextStep string   `json:"next_step,omitempty"`
	Runbook  string   `json:"runbook,omitempty"`
	// Caveats say what limited the analysis: missing evidence, a model outage.
	Caveats   []string  `json:"caveats,omitempty"`
	Usage     Usage     `json:"usage,omitzero"`
	ToolCalls []string  `json:"tool_calls,omitempty"` // one line for each
	At        time.Time `json:"at"`
}

// Usage counts tokens. The four kinds do not overlap.
type Usage struct {
	Input      int64 `json:"input"`
	Output     int64 `json:"output"`
	CacheWrite int64 `json:"cache_write"`
	CacheRead  int64 `json:"cache_read"`
}

// Total is the sum of the four kinds.
func (u Usage) Total() int64 { return u.Input + u.Output + u.CacheWrite + u.CacheRead }

// Add adds other to u.
func (u *Usage) Add(other Usage) {
	u.Input += other.Input
	u.Output += other.Output
	u.CacheWrite += other.CacheWrite
	u.CacheRead += other.CacheRead
}
