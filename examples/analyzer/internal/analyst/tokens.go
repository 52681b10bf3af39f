package analyst

import (
	"github.com/breakwater/breakwater/examples/analyzer/internal/analyst/wire"
	"github.com/breakwater/breakwater/examples/analyzer/internal/incident"
)

// callOverhead is the bytes that frame one tool's definition, call or result.
const callOverhead = 200

// estimate returns the tokens in a text of so many bytes, erring on the high
// side: prose has about four bytes in a token, and logs and hashes down to two.
func estimate(bytes int) int64 { return int64(bytes/2 + 1) }

func toolBytes(tools []incident.Tool) (n int) {
	for _, tool := range tools {
		n += callOverhead + len(tool.Name) + len(tool.Description)
		for _, p := range tool.Params {
			n += callOverhead/2 + len(p.Name) + len(p.Description)
		}
	}
	return n
}

func turnBytes(turn wire.Turn) int {
	n := len(turn.Text) + len(answerNow)
	for _, result := range turn.Results {
		n += callOverhead/2 + len(result.Text)
	}
	return n
}

// carried returns the size of the conversation after a reply to a prompt that
// was estimated at size: the provider's own count, if it gave one.
func carried(size int64, reply wire.Reply) int64 {
	if total := reply.Usage.Total(); total > 0 {
		return total
	}
	n := len(reply.Text)
	for _, call := range reply.Calls {
		n += callOverhead + len(call.Args)
	}
	return size + min(estimate(n), maxOutput)
}
