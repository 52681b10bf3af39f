package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/breakwater/breakwater/examples/analyzer/internal/secret"
)

// presents reports whether r carries want, as a Bearer token or a Basic password.
func presents(r *http.Request, want secret.Value) bool {
	_, given, ok := r.BasicAuth()
	if !ok {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		given, ok = token, strings.EqualFold(scheme, "Bearer")
	}
	// Hashes have one length, so the comparison does not give the secret's away.
	a, b := sha256.Sum256([]byte(strings.TrimSpace(given))), sha256.Sum256([]byte(want.Get()))
	return ok && want.IsSet() && subtle.ConstantTimeCompare(a[:], b[:]) == 1
}

func challenge(w http.ResponseWriter, variable string) {
	w.Header().Set("WWW-Authenticate", `Basic realm="analyzer", charset="UTF-8"`)
	refuse(w, http.StatusUnauthorized, "send "+variable+" as a Bearer token, or as the Basic password with any user name")
}

func adminOnly(token secret.Value, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !token.IsSet():
			refuse(w, http.StatusForbidden, "the dashboard and the API are closed until ADMIN_TOKEN is set; alerts go to /webhook")
		case !presents(r, token):
			challenge(w, "ADMIN_TOKEN")
		default:
			next.ServeHTTP(w, r)
		}
	})
}
