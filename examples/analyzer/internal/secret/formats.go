package secret

import (
	"bytes"
	"encoding/base64"
	"strings"
	"unicode/utf8"
)

// keyFormat is a kind of key that its prefix gives away.
type keyFormat struct {
	prefix string
	body   class
	length int // of the body, at least
}

var keyFormats = [...]keyFormat{
	{"sk-", base64URL, 20}, // Anthropic, OpenAI, OpenRouter
	{"sk_live_", alnum, 16}, {"sk_test_", alnum, 16}, {"rk_live_", alnum, 16}, {"whsec_", token68, 24},
	{"ghp_", alnum, 20}, {"gho_", alnum, 20}, {"ghu_", alnum, 20}, {"ghs_", alnum, 20}, {"ghr_", alnum, 20},
	{"github_pat_", base64URL, 20}, {"glpat-", base64URL, 20},
	{"glsa_", base64URL, 20}, {"glc_", token68, 20}, // Grafana
	{"xoxb-", base64URL, 10}, {"xoxp-", base64URL, 10}, {"xoxa-", base64URL, 10}, {"xapp-", base64URL, 20},
	{"AKIA", upper | digit, 16}, {"ASIA", upper | digit, 16},
	{"AIza", base64URL, 30}, {"ya29.", base64URL | dot, 20}, {"GOCSPX-", base64URL, 20},
	{"hvs.", base64URL, 24}, {"hf_", alnum, 30}, {"npm_", alnum, 30}, {"pypi-AgE", base64URL, 30},
	{"dckr_pat_", base64URL, 20}, {"dop_v1_", alnum, 30}, {"SG.", base64URL | dot, 40},
	{"tk_", alnum, 29}, // ntfy
	{"hooks.slack.com/", token68, 20},
	{"discord.com/api/webhooks/", token68, 20}, {"discordapp.com/api/webhooks/", token68, 20},
}

func prefixedKey(s string, i int) span {
	opening := pair(s, i)
	for f := range keyFormats {
		format := &keyFormats[f]
		if pair(format.prefix, 0) != opening || !strings.HasPrefix(s[i:], format.prefix) {
			continue
		}
		body := i + len(format.prefix)
		end := skip(s, body, format.body)
		// A pod may well be called sk-payments-gateway-5d9c7b7f6d-x2x9z.
		if end-body < format.length || format.prefix == "sk-" && isName(s[body:end]) && !strings.HasPrefix(s[body:], "ant-") {
			return span{}
		}
		if s[body-1] == '/' {
			return span{body, end}
		}
		return span{i, end}
	}
	return span{}
}

func jwt(s string, i int) span {
	if !strings.HasPrefix(s[i:], "eyJ") {
		return span{}
	}
	header := skip(s, i, base64URL)
	if header-i < 12 || !is(s, header, dot) || !is(s, header+1, base64URL) {
		return span{}
	}
	end := header
	for is(s, end, dot) && is(s, end+1, base64URL) {
		end = skip(s, end+1, base64URL)
	}
	return span{i, end}
}

// schemeToken matches what follows "Bearer" or "Basic", unless it is prose.
func schemeToken(s string, i int) span {
	gap := skip(s[:min(len(s), i+len("bearer"))], i, letter)
	start := skip(s, gap, blank)
	if start == gap {
		return span{}
	}
	end := skip(s, start, token68)
	token := strings.TrimRight(s[start:end], ".")
	if scheme := s[i:gap]; strings.EqualFold(scheme, "bearer") && isBearer(token) ||
		strings.EqualFold(scheme, "basic") && isUserAndPassword(token) {
		return span{start, start + len(token)}
	}
	return span{}
}

func isBearer(token string) bool {
	// "realm=" and "error=" open a challenge, which holds no secret.
	word := strings.TrimSuffix(token, "=")
	return len(word) >= 6 && !isWord(word)
}

func isUserAndPassword(token string) bool {
	var encoded, decoded [128]byte
	n := copy(encoded[:], strings.TrimRight(token, "="))
	n, err := base64.RawStdEncoding.Decode(decoded[:], encoded[:n])
	return err == nil && bytes.IndexByte(decoded[:n], ':') >= 0 && utf8.Valid(decoded[:n])
}

const pemBegin = "-----BEGIN "

// privateKey matches a PEM block, or the rest of a text that was cut inside one.
func privateKey(s string, i int) span {
	label, _, _ := strings.Cut(s[i+len(pemBegin):min(len(s), i+64)], "-")
	if !strings.Contains(label, "PRIVATE KEY") {
		return span{}
	}
	_, footer, _ := strings.Cut(s[i:], "-----END ")
	end := skip(s, len(s)-len(footer), alnum|blank)
	return span{i, skip(s, end, joiner)}
}

// urlPassword matches the password of a URL whose authority starts at i, or a
// user name so long that it is a token. People leave / and @ in a password
// unescaped, so it runs to the last @ before the host's own end.
func urlPassword(s string, i int) span {
	colon, at := -1, -1
	host := false // what follows the @ has a dot or a port
scan:
	for j := i; j < len(s) && !is(s, j, stop); j++ {
		switch s[j] {
		case ':':
			if strings.HasPrefix(s[j:], "://") {
				break scan
			}
			if host = at >= 0; colon < 0 && !host {
				colon = j
			}
		case '.':
			host = at >= 0
		case '@':
			at, host = j, false
		case '/', '?', '#', ',':
			if colon < 0 || s[i] == '[' || host || isPort(s, colon+1, j) {
				break scan
			}
		}
	}
	switch {
	case at >= 0 && colon >= 0 && colon+1 < at:
		return span{colon + 1, at}
	case at-i >= 20:
		return span{i, at}
	}
	return span{}
}

func isPort(s string, start, end int) bool {
	return end-start <= len("65535") && skip(s[:end], start, digit) == end
}
