package secret

import (
	"fmt"
	"log/slog"
)

// ReplaceAttr redacts a log record's message and attributes. Set it as
// slog.HandlerOptions.ReplaceAttr. A value that is no string, number or time is
// logged as its redacted text, so nothing inside it goes unseen.
func (r *Redactor) ReplaceAttr(_ []string, a slog.Attr) slog.Attr {
	var text string
	switch a.Value.Kind() {
	case slog.KindString:
		text = a.Value.String()
	case slog.KindAny:
		switch v := a.Value.Any().(type) {
		case nil, slog.Level, *slog.Source:
			return a
		case []byte:
			text = string(v)
		default:
			text = fmt.Sprintf("%+v", v)
		}
	default:
		return a
	}
	own := r.spellings()
	if secrecyOf(a.Key).hides(text) {
		text = Placeholder
	}
	// slog passes a stray argument as a key.
	return slog.String(own.text(a.Key), own.diagnostic(text))
}
