package health

import (
	"embed"
	"mime"
	"net/http"
	"path"
)

//go:embed page
var page embed.FS

// SetHeaders sets the headers that the handler sends with every response, for a
// page that embeds its panel. They forbid caching and framing, and their content
// security policy allows nothing inline and nothing from another origin.
func SetHeaders(header http.Header) {
	header.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "+
		"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
}

// serveFile does without http.ServeFileFS, which would redirect by the request's
// path, and so lose a prefix that was stripped.
func serveFile(w http.ResponseWriter, name string) {
	content, err := page.ReadFile("page/" + name)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", mime.TypeByExtension(path.Ext(name)))
	_, _ = w.Write(content) // The client has gone.
}
