package transport

import (
	"net"
	"net/netip"
	"net/url"
	"strings"
)

// Host returns the key of u's breaker, retry budget and bulkhead: its host in
// lower case with the port, such as "api.example.com:443".
func Host(u *url.URL) string {
	if u == nil {
		return ""
	}
	name, port := strings.TrimSuffix(u.Hostname(), "."), strings.TrimLeft(u.Port(), "0")
	if !strings.Contains(name, ":") {
		name = strings.ToLower(name)
	} else if address, err := netip.ParseAddr(name); err == nil {
		name = address.String()
	}
	if port == "" {
		switch port = strings.ToLower(u.Scheme); port { // Any other scheme stands for its own port.
		case "http":
			port = "80"
		case "https":
			port = "443"
		}
	}
	return net.JoinHostPort(name, port)
}
