package headstart

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
)

const (
	configFlag    = "--autoscaling-config"
	defaultConfig = "~/ray_bootstrap_config.yaml"
	noMonitor     = "--no-monitor"
	// Without this variable the dashboard shows no cluster status if it asks before tidelog's first report.
	v2Variable = "RAY_enable_autoscaler_v2="
	enableV2   = v2Variable + "1"
)

// Ray is one `ray start --head`.
type Ray struct {
	call
	command string
	// program is the index of the word `ray`.
	program int
}

// Edit replaces a part of a command, which is never empty.
type Edit struct {
	Span
	Text string
}

// Rays returns each start of a head in a command. It fails if a shell would not accept the command.
func Rays(command string) (rays []Ray, err error) {
	calls, err := callsIn(command)
	for _, c := range calls {
		program := c.run("ray", "start")
		if program >= 0 && (c.has("--head") || c.has(noMonitor) || len(c.flags(configFlag)) > 0) {
			rays = append(rays, Ray{c, command, program})
		}
	}
	return rays, err
}

// Wrapper names the programs through which Ray runs as another user, elsewhere or in another environment, or is "".
func (r Ray) Wrapper() string {
	for _, w := range slices.Concat(r.outer, r.words[:r.program]) {
		name := path.Base(w.text)
		if slices.Contains([]string{"sudo", "su", "conda", "uv", "poetry", "pixi"}, name) || IsRemote(name) {
			return name
		}
	}
	return ""
}

// IsRemote reports whether a wrapper runs its command where the start commands cannot reach.
func IsRemote(wrapper string) bool {
	return slices.Contains([]string{"docker", "podman", "ssh", "kubectl"}, wrapper)
}

// Returns reports whether the command ends once this Ray is up.
func (r Ray) Returns() bool { return r.last && !r.Blocks() }

// Blocks reports whether the command stays, and ends Ray if one of its processes dies.
func (r Ray) Blocks() bool { return r.has("--block") }

// IsOfAnotherUser reports whether Ray may run as another user than the shell.
func (r Ray) IsOfAnotherUser() bool { return r.Wrapper() == "sudo" || r.Wrapper() == "su" }

// raySwitches are the flags of `ray start` that take no value.
var raySwitches = []string{
	"--head", "--block", noMonitor, "--disable-usage-stats", "--no-redirect-output", "--enable-object-reconstruction",
	"--enable-resource-isolation", "--verbose",
}

// Hidden returns a word that the shell may expand to the port or the config, or "". The last of two flags wins, so a
// word hides nothing if both follow it.
func (r Ray) Hidden() string {
	for i := len(r.words) - 1; i > r.program+1; i-- {
		name, _, _ := strings.Cut(r.words[i].text, "=")
		previous := r.words[i-1].text
		isValue := strings.HasPrefix(previous, "--") && !strings.Contains(previous, "=") &&
			!slices.Contains(raySwitches, previous)
		rest := call{words: r.words[i+1:]}
		isOverridden := len(rest.flags("--port")) > 0 && (len(rest.flags(configFlag)) > 0 || rest.has(noMonitor))
		if strings.ContainsAny(name, "$`") && !isValue && !isOverridden {
			return r.words[i].source
		}
	}
	return ""
}

// SeemsNeverScaled reports whether --no-monitor stands where WithoutAutoscaler puts it for a Ray that had no config.
func (r Ray) SeemsNeverScaled() bool {
	return r.words[min(r.program+2, len(r.words)-1)].text == noMonitor
}

// Scales reports whether Ray is given a config to scale by.
func (r Ray) Scales() bool { return len(r.flags(configFlag)) > 0 }

// Port returns the port of the GCS as a shell word, or "" for Ray's default.
func (r Ray) Port() string {
	given := slices.Concat(r.flags("--redis-port"), r.flags("--port"))
	if len(given) == 0 || given[len(given)-1].value.text == DefaultPort {
		return ""
	}
	return given[len(given)-1].value.source
}

var bootstrapFile = regexp.MustCompile(`^(~|\$HOME|\$\{HOME\}|/root|/home/[^/]+)/ray_bootstrap_config\.yaml$`)

// Config returns the autoscaler's config as a shell word, or "" for the file that `ray up` leaves on the head.
func (r Ray) Config() string {
	given := r.flags(configFlag)
	if len(given) == 0 || bootstrapFile.MatchString(given[len(given)-1].value.text) {
		return ""
	}
	return given[len(given)-1].value.source
}

// Environment returns what to write before another command to give it Ray's variables, as Ray's autoscaler has them.
func (r Ray) Environment() string {
	prefix := joined(r.prelude)
	for _, setting := range r.settings() {
		prefix += setting + " "
	}
	return prefix
}

// settings returns the assignments that give another command Ray's variables, and the same `ray`.
func (r Ray) settings() (settings []string) {
	if dir, inDir := strings.CutSuffix(r.words[r.program].source, "/ray"); inDir {
		settings = append(settings, "PATH="+dir+":$PATH")
	}
	return append(settings, r.variables(r.program)...)
}

// variables returns the assignments before a program, but for the choice of Ray's autoscaler.
func (c call) variables(program int) (variables []string) {
	for _, w := range slices.Concat(c.assigns, c.words[:program]) {
		if assignment.MatchString(w.source) && !strings.HasPrefix(w.text, v2Variable) {
			variables = append(variables, w.source)
		}
	}
	return variables
}

var assignment = regexp.MustCompile(`^[A-Za-z_]\w*=`)

// Python returns what to write before `python3` to get the one that has Ray.
func (r Ray) Python() string {
	return joined(slices.DeleteFunc(slices.Clone(r.prelude), func(command string) bool {
		return strings.HasPrefix(command, "export ") && !strings.Contains(command, "PATH=")
	}))
}

// joined goes on after a command that fails, as it cannot tell whether the original did.
func joined(commands []string) (prefix string) {
	for _, command := range commands {
		prefix += command + "; "
	}
	return prefix
}

// WithoutAutoscaler returns the edits that turn Ray's own autoscaler off, the last in the command first.
func (r Ray) WithoutAutoscaler() (edits []Edit) {
	configs := r.flags(configFlag)
	for _, config := range slices.Backward(configs) {
		edits = append(edits, Edit{config.Span, noMonitor})
	}
	if start := r.words[r.program+1]; len(configs) == 0 && !r.has(noMonitor) {
		edits = append(edits, Edit{start.Span, start.source + " " + noMonitor})
	}
	isSudo := func(w word) bool { return path.Base(w.text) == "sudo" }
	switch ray := r.words[r.program]; {
	case r.hasV2BehindEnv():
	case slices.ContainsFunc(r.words[:r.program], isSudo):
		// sudo drops the variables that are set before it.
		edits = append(edits, Edit{ray.Span, "env " + enableV2 + " " + ray.source})
	case r.v2Setting() != enableV2:
		edits = append(edits, Edit{r.words[0].Span, enableV2 + " " + r.words[0].source})
	}
	return edits
}

func (r Ray) hasV2BehindEnv() bool {
	return r.program >= 2 && r.words[r.program-2].text == "env" && r.words[r.program-1].text == enableV2
}

// v2Setting returns the assignment before Ray that chooses its autoscaler, or "".
func (r Ray) v2Setting() string {
	for _, w := range slices.Backward(r.assigns) {
		if strings.HasPrefix(w.text, v2Variable) {
			return w.text
		}
	}
	return ""
}

// WithAutoscaler returns the edits that turn Ray's own autoscaler on again, the last in the command first.
// Earlier is how Ray was started before it was turned off, if that is known. Otherwise Ray gets the file, or if that is
// "", the one that `ray up` leaves on the head.
func (r Ray) WithAutoscaler(earlier *Ray, file string) (edits []Edit) {
	config := configFlag + "=" + cmp.Or(file, defaultConfig)
	if earlier != nil && earlier.Scales() {
		span := earlier.flags(configFlag)[0].Span
		config = earlier.command[span.From:span.To]
	}
	for i, w := range slices.Backward(r.words) {
		switch {
		case w.text != noMonitor || earlier != nil && earlier.has(noMonitor):
		case r.Scales() || earlier != nil && !earlier.Scales():
			edits = append(edits, Edit{Span{r.words[i-1].From, w.To}, r.words[i-1].source})
		default:
			edits = append(edits, Edit{w.Span, config})
		}
	}
	if ray := r.words[r.program]; r.hasV2BehindEnv() && (earlier == nil || !earlier.hasV2BehindEnv()) {
		edits = append(edits, Edit{Span{r.words[r.program-2].From, ray.To}, ray.source})
	}
	wasOn := earlier != nil && earlier.v2Setting() == enableV2
	if last := len(r.assigns) - 1; last >= 0 && r.assigns[last].text == enableV2 && !wasOn {
		edits = append(edits, Edit{Span{r.assigns[last].From, r.words[0].To}, r.words[0].source})
	}
	return edits
}

// IsUnmonitored reports whether Ray's own autoscaler is off.
func (r Ray) IsUnmonitored() bool { return r.has(noMonitor) }
