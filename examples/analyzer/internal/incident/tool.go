package incident

import (
	"context"
	"encoding/json"
)

// Tool is a read-only question that a model may put to an evidence source.
type Tool struct {
	Name        string
	Description string
	Params      []Param
	// Run takes the arguments as the model wrote them, which may not even be
	// JSON. Its text and its error are redacted and capped, and both go back to
	// the model.
	Run func(ctx context.Context, args json.RawMessage) (string, error)
}

// Param describes one argument of a Tool.
type Param struct {
	Name        string
	Type        string // a JSON Schema type: "string", "integer" or "boolean"
	Description string
	Required    bool
}
