package secret

import "strings"

// secrecy is what a key's name says about its value.
type secrecy uint8

const (
	public     secrecy = iota
	unlessName         // secret="tls-cert" names a Kubernetes Secret
	unlessWord         // "invalid token: expired" is prose
	always
	wholeLine // a header whose value has spaces in it
)

// keyEndings are matched in order, in any letter case, and across - _ and dots.
var keyEndings = [...]struct {
	ending  string
	secrecy secrecy
}{
	{"authorization", wholeLine}, {"cookie", wholeLine},
	{"password", always}, {"passwd", always}, {"passphrase", always}, {"_pass", always}, {"_pwd", always},
	{"apikey", always}, {"accesskey", always}, {"secretkey", always}, {"privatekey", always},
	{"accountkey", always}, {"signingkey", always}, {"encryptionkey", always}, {"masterkey", always},
	{"licensekey", always}, {"routingkey", unlessName}, {"keydata", always}, {"secretkeybase", always},
	{"clientsecret", always}, {"apisecret", always}, {"appsecret", always}, {"jwtsecret", always},
	{"sharedsecret", always}, {"signingsecret", always}, {"webhooksecret", always},
	{"accesstoken", always}, {"authtoken", always}, {"apitoken", always}, {"refreshtoken", always},
	{"token", unlessWord}, {"pwd", unlessName}, {"sessionid", unlessName},
	{"secret", unlessName}, {"credential", unlessName}, {"credentials", unlessName}, {"auth", unlessName},
	{"signature", unlessName}, {"sig", unlessName},
}

// lastLetters marks the last two letters of keyEndings, in either case.
var lastLetters = func() (table [32][32]bool) {
	for _, k := range keyEndings {
		table[k.ending[len(k.ending)-2]&31][k.ending[len(k.ending)-1]&31] = true
	}
	return table
}()

// secrecyOf judges the key that s ends with.
func secrecyOf(s string) secrecy {
	n := len(s)
	if n < 3 || !lastLetters[s[n-2]&31][s[n-1]&31] {
		return public
	}
	for i := range keyEndings {
		if k := &keyEndings[i]; endsWith(s, k.ending) {
			if k.secrecy < always && is(s, n-1, upper) && is(s, n-len(k.ending)-1, joiner) {
				return always // an environment variable, such as COOKIE_SECRET
			}
			return k.secrecy
		}
	}
	return public
}

// endsWith allows one separator before each letter of ending, and requires one
// where ending has an underscore.
func endsWith(s, ending string) bool {
	i := len(s) - 1
	for j := len(ending) - 1; j >= 0; i, j = i-1, j-1 {
		if ending[j] == '_' {
			return is(s, i, joiner|dot)
		}
		if j < len(ending)-1 && is(s, i, joiner|dot) {
			i--
		}
		if !is(s, i, letter) || s[i]|0x20 != ending[j] {
			return false
		}
	}
	return true
}

// hides reports whether value is a credential under a key of this secrecy.
func (k secrecy) hides(value string) bool {
	if k == public || strings.Trim(value, "*") == "" || value == Placeholder {
		return false
	}
	for _, nothing := range [...]string{"true", "false", "null", "nil", "<nil>", "none", "yes", "no"} {
		if strings.EqualFold(value, nothing) {
			return false
		}
	}
	switch k {
	case unlessName:
		oneRun := skip(value, 0, alnum) == len(value)
		return !isWord(value) && (!isName(value) || oneRun && len(value) > 6)
	case unlessWord:
		return !isWord(value)
	default:
		return true
	}
}

// assigned matches the value after the : or = at i, in a query, a header,
// logfmt, YAML, JSON, or JSON inside a JSON string.
func assigned(s string, i int) span {
	key := i
	for key > 0 && i-key < 8 && (is(s, key-1, blank) || strings.IndexByte(`"'\`, s[key-1]) >= 0) {
		key--
	}
	k := secrecyOf(s[:key])
	if k == public {
		return span{}
	}
	start := i + 1
	switch rest := s[i:]; {
	case strings.HasPrefix(rest, "=~"), strings.HasPrefix(rest, "=="), strings.HasPrefix(rest, "::"):
		return span{} // a comparison or a path
	case strings.HasPrefix(rest, "=>"), strings.HasPrefix(rest, ":="):
		start++
	case s[i] == ':' && isRuleName(s, key):
		return span{}
	case s[i] == '=' && key == i && is(s, start, blank):
		return span{} // an empty value, and then the next key
	case s[i] == '=' && k == unlessWord && !is(s, start, stop):
		k = always
	}
	return value(s, skip(s, start, blank), k)
}

// isRuleName reports whether the key that ends at i is the middle of a name
// such as the recording rule job:auth_token:rate5m.
func isRuleName(s string, i int) bool {
	start := i
	for i-start < 64 && is(s, start-1, base64URL) {
		start--
	}
	return is(s, i+1, lower) && start >= 2 && s[start-1] == ':' && is(s, start-2, alnum)
}

// flagValue matches the argument of a flag such as --password.
func flagValue(s string, i int) span {
	end := skip(s, i, base64URL)
	k, start := secrecyOf(s[i:end]), skip(s, end, blank)
	if k == public || start == end || is(s, start, joiner) {
		return span{}
	}
	return value(s, start, min(k, always))
}

// value matches the value that starts at i, without its quotes.
func value(s string, i int, k secrecy) span {
	if strings.HasPrefix(s[i:], "[") && !strings.HasPrefix(s[i:], Placeholder) {
		i++ // a list of one, as headers are printed
	}
	at := quoted(s, i)
	inQuotes := at.start > i
	if strings.HasPrefix(s[at.start:], pemBegin) {
		return privateKey(s, at.start) // It runs past the end of the line.
	}
	// All that can rule a long value out comes before the search for its end.
	if word := skip(s, at.start, letter); k == wholeLine && is(s, word, blank) {
		if at.start = afterScheme(s, at.start, word); at.start < 0 {
			return span{}
		}
	}
	for _, notValue := range [...]string{Placeholder, "${", "$(", "{{", `{"`, `{\`, "{ ", "{\n", "{}", "<set "} {
		if strings.HasPrefix(s[at.start:], notValue) {
			return span{}
		}
	}
	if !inQuotes {
		at.end = unquotedEnd(s, at.start, k)
	}
	if at.start >= at.end || !k.hides(s[at.start:at.end]) {
		return span{}
	}
	return at
}

// afterScheme returns where the credential starts in a header value whose first
// word is s[start:end], or -1 for prose such as "authorization: access denied".
func afterScheme(s string, start, end int) int {
	for _, scheme := range [...]string{"bearer", "basic", "token", "digest", "apikey", "negotiate", "bot"} {
		if strings.EqualFold(s[start:end], scheme) {
			return skip(s, end, blank)
		}
	}
	next := skip(s, end, blank)
	if isWord(s[start:end]) && isWord(s[next:until(s, next, stop|divider)]) {
		return -1
	}
	return start
}

// quoted returns what is inside the quotes that open at i, to the end of the
// line if they never close. If none opens there, the span starts at i.
func quoted(s string, i int) span {
	depth := 0 // backslashes before the quote: 1 in JSON inside JSON
	for depth < 4 && i+depth < len(s) && s[i+depth] == '\\' {
		depth++
	}
	if i+depth == len(s) || s[i+depth] != '"' && s[i+depth] != '\'' {
		return span{i, i}
	}
	quote, start := s[i+depth], i+depth+1
	end, slashes := start, 0
	for ; end < len(s) && s[end] != '\n'; end++ {
		if s[end] == quote && slashes%(2*depth+2) == depth {
			return span{start, end - depth}
		}
		if slashes++; s[end] != '\\' {
			slashes = 0
		}
	}
	return span{start, end}
}

// unquotedEnd keeps punctuation inside a password, and takes it for the end of
// the value only where a space or another key follows.
func unquotedEnd(s string, i int, k secrecy) int {
	for ; i < len(s); i++ {
		switch {
		case k == wholeLine && is(s, i, blank):
		case is(s, i, stop), s[i] == '\\' && i+1 < len(s) && strings.IndexByte(`"nr`, s[i+1]) >= 0:
			return i
		case k < always && (is(s, i, divider) || s[i] == ':'):
			return i
		case is(s, i, divider) && (k != wholeLine || s[i] == ']'):
			next := skip(s, i+1, base64URL|dot)
			if i+1 == len(s) || is(s, i+1, stop) || is(s, i+1, divider) && s[i] != '&' || strings.HasPrefix(s[next:], "=") {
				return i
			}
		}
	}
	return i
}
