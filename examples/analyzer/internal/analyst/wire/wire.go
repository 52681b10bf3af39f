// Package wire puts Anthropic's API and OpenAI-compatible ones behind one small
// interface, so that the tool loop is written once. It never retries a failure,
// and takes nothing from the environment but the proxy settings.
package wire

import (
	"context"
	"encoding/json"

	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

// API starts conversations with one provider. It is safe for concurrent use.
type API interface {
	Start(Setup) Conversation
}

// Conversation remembers its turns, in the provider's own form.
type Conversation interface {
	// Send makes one call. An HTTP status other than 2xx is a *StatusError.
	Send(context.Context, Turn) (Reply, error)
}

// Setup is what stays the same through a conversation.
type Setup struct {
	Model     string
	System    string
	Tools     []incident.Tool
	MaxOutput int64 // tokens in one reply
}

// Turn is our side of one call.
type Turn struct {
	Results []Result // one for each call of the last reply
	Text    string
	Last    bool // forbids further tool calls
}

// Result is the outcome of a Call.
type Result struct {
	CallID string
	Text   string
	Failed bool
}

// Reply is the model's side. Only one that stopped for Tools or is Paused
// becomes part of the conversation: any other may end in half a tool call.
type Reply struct {
	Text  string
	Calls []Call
	Stop  Stop
	Usage incident.Usage
}

// Call is a model's request to run a tool. Args may not be JSON.
type Call struct {
	ID, Name string
	Args     json.RawMessage
}

// Stop says why a reply ended.
type Stop int

// The stops. A reason that is not known counts as Done.
const (
	Done        Stop = iota
	Tools            // it waits for the results of its Calls
	Paused           // it will go on if it is sent again
	Cut              // at MaxOutput
	ContextFull      // at the model's context window
	Refused
)

// schema returns the properties of a tool's JSON Schema, and the required ones.
func schema(tool incident.Tool) (properties map[string]map[string]string, required []string) {
	properties, required = map[string]map[string]string{}, []string{}
	for _, p := range tool.Params {
		properties[p.Name] = map[string]string{"type": p.Type, "description": p.Description}
		if p.Required {
			required = append(required, p.Name)
		}
	}
	return properties, required
}
