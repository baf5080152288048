package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Access says who may read the page. The zero Access admits only requests from loopback to loopback.
type Access struct {
	// Token, if set, admits whoever presents it, from anywhere, and nobody else.
	Token string
	// Hosts are the names, other than localhost, by which the page may be asked for.
	Hosts []string
}

// knows checks the Host header against DNS rebinding, in which another site points its own name at this address. Such a
// site cannot send an IP as its host.
func (a Access) knows(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	if ip, err := netip.ParseAddr(name); err == nil {
		return ip.IsLoopback() || a.Token != ""
	}
	same := func(known string) bool { return strings.EqualFold(known, name) }
	return same("localhost") || slices.ContainsFunc(a.Hosts, same)
}

// admit reports whether a request may go on, and answers it if not.
func (a Access) admit(w http.ResponseWriter, r *http.Request) bool {
	refuse := func(status int, text string) bool {
		http.Error(w, text, status)
		return false
	}
	if !a.knows(r.Host) {
		return refuse(http.StatusForbidden, "tidelog does not know this host name: "+
			"use the address that `tidelog ui` printed, or start it with --allow-host NAME")
	}
	if site := r.Header.Get("Sec-Fetch-Site"); r.URL.Path != "/" && (site == "cross-site" || site == "same-site") {
		return refuse(http.StatusForbidden, "only tidelog's own page may ask this")
	}
	if a.Token == "" {
		if peer, err := netip.ParseAddrPort(r.RemoteAddr); err != nil || !peer.Addr().IsLoopback() {
			return refuse(http.StatusForbidden, "without a token, the page is served only on loopback")
		}
		return true
	}
	// Browsers share cookies between ports, so the cookie's name includes a hash of the host and port.
	sum := sha256.Sum256([]byte(r.Host))
	name := "tidelog-" + hex.EncodeToString(sum[:4])
	right := func(given, wanted string) bool { return subtle.ConstantTimeCompare([]byte(given), []byte(wanted)) == 1 }
	if right(r.URL.Query().Get("token"), a.Token) {
		// The redirect takes the token out of the address, which people pass on.
		http.SetCookie(w, &http.Cookie{
			Name: name, Value: url.QueryEscape(a.Token), Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode,
		})
		http.Redirect(w, r, "/", http.StatusSeeOther)
		return false
	}
	if cookie, err := r.Cookie(name); err == nil && right(cookie.Value, url.QueryEscape(a.Token)) {
		return true
	}
	return refuse(http.StatusUnauthorized,
		"this page needs its token: open the whole address that `tidelog ui` printed")
}
