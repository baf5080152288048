package headstart

import (
	"cmp"
	"slices"
	"strings"
)

const addressFlag = "--ray-address"

// Where tidelog looks for Ray without that flag.
const (
	DefaultHost = "127.0.0.1"
	DefaultPort = "6379"
)

// daemonSwitches are the flags of `tidelog run` that take no value.
var daemonSwitches = []string{"--detach", "--observe", "--nats-assume-sync", "--json"}

// Option is a flag of `tidelog run`. Source is how it is written, with its value.
type Option struct{ Name, Source string }

// arguments splits what follows `tidelog run`.
func (d Daemon) arguments() (options []Option, config string) {
	for rest := d.words[d.program+2:]; len(rest) > 0; rest = rest[1:] {
		name, _, hasValue := strings.Cut(rest[0].text, "=")
		switch {
		case !strings.HasPrefix(name, "-"):
			config = rest[0].source
		case hasValue || len(rest) == 1 || slices.Contains(daemonSwitches, name):
			options = append(options, Option{name, rest[0].source})
		default:
			options = append(options, Option{name, rest[0].source + " " + rest[1].source})
			rest = rest[1:]
		}
	}
	return options, config
}

// Config returns the daemon's config as a shell word, or "" if none is given.
func (d Daemon) Config() string {
	_, config := d.arguments()
	return config
}

// Extras returns the flags other than those which choose the mode and Ray's address.
func (d Daemon) Extras() []Option {
	options, _ := d.arguments()
	return slices.DeleteFunc(options, func(option Option) bool {
		return slices.Contains([]string{"--detach", "--observe", addressFlag}, option.Name)
	})
}

// DataDir returns the value of --data-dir as a shell word, or "".
func (d Daemon) DataDir() string { return d.lastValue("--data-dir").source }

// Program returns the word that names tidelog.
func (d Daemon) Program() string { return d.words[d.program].source }

// Address returns where the daemon looks for Ray, without quotes. Both are "" if the flag does not spell them out.
func (d Daemon) Address() (host, port string) {
	address := cmp.Or(d.lastValue(addressFlag).text, DefaultHost+":"+DefaultPort)
	colon := strings.LastIndex(address, ":")
	if colon < 0 || strings.Count(address[:colon], "{") != strings.Count(address[:colon], "}") {
		return "", ""
	}
	return address[:colon], address[colon+1:]
}

// Misses reports whether the daemon's port is written otherwise than Ray's. It is false if either is hidden.
func (d Daemon) Misses(ray Ray) bool {
	_, port := d.Address()
	return port != "" && ray.Hidden() == "" && port != withoutQuotes.Replace(cmp.Or(ray.Port(), DefaultPort))
}

// AddressFlag returns the flag, with a space before it, for a Ray on a host. It is "" where the default will do.
func AddressFlag(host string, ray Ray) string {
	if host == DefaultHost && ray.Port() == "" {
		return ""
	}
	return " " + addressFlag + " " + host + ":" + cmp.Or(ray.Port(), DefaultPort)
}

// WithPortOf returns the edit that points the daemon at a Ray's port.
func (d Daemon) WithPortOf(ray Ray) Edit {
	host, _ := d.Address()
	wanted, given := AddressFlag(host, ray), d.flags(addressFlag)
	if len(given) == 0 {
		detach := slices.IndexFunc(d.words, func(w word) bool { return w.text == "--detach" })
		after := d.words[max(d.program+1, detach)]
		return Edit{after.Span, after.source + wanted}
	}
	last := given[len(given)-1]
	if wanted != "" {
		return Edit{last.Span, strings.TrimSpace(wanted)}
	}
	previous := d.words[slices.IndexFunc(d.words, func(w word) bool { return w.From == last.From })-1]
	return Edit{Span{previous.From, last.To}, previous.source}
}

// EnvironmentUnlike names the variables and commands that only the daemon or only Ray has, or has with another value.
func (d Daemon) EnvironmentUnlike(ray Ray) (names []string) {
	ours, theirs := slices.Concat(d.prelude, d.variables(d.program)), slices.Concat(ray.prelude, ray.settings())
	for _, part := range slices.Concat(theirs, ours) {
		name, _, _ := strings.Cut(part, "=") // a value may be a secret
		isShared := slices.Contains(ours, part) && slices.Contains(theirs, part)
		if !isShared && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// Prefix returns what to write before another subcommand of tidelog to give it the daemon's user and variables.
func (d Daemon) Prefix() string {
	prefix := joined(d.prelude)
	for _, w := range slices.Concat(d.assigns, d.words[:d.program]) {
		prefix += w.source + " "
	}
	return prefix
}

// Start returns a command that starts only this daemon, and returns.
func (d Daemon) Start() string {
	if d.Alone && d.has("--detach") {
		return strings.TrimSpace(d.command)
	}
	var words []string
	for _, w := range d.words[d.program:] {
		words = append(words, w.source)
	}
	if !d.has("--detach") {
		words = append(words, "--detach")
	}
	return d.Prefix() + strings.Join(words, " ")
}
