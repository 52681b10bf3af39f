package incident

// Evidence is what the configured sources showed. It is redacted, capped in
// size, stored as JSON, and untrusted.
type Evidence struct {
	// Gaps says, for each source that could not be read, what is missing and why.
	Gaps []string `json:"gaps,omitempty"`
}

// Section is one part of the evidence as plain text.
type Section struct {
	Title string
	Text  string
}

// Sections renders the evidence, gaps included, for a prompt or a page.
func (e *Evidence) Sections() []Section {
	var sections []Section
	for _, gap := range e.Gaps {
		sections = append(sections, Section{Title: "Missing evidence", Text: gap})
	}
	return sections
}
