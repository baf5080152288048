package aggregate

// Phase is where a node is in its life. Facts may skip phases. The values are part of the stored format.
type Phase uint8

// The phases.
const (
	Requested   Phase = iota // a launch has asked for it
	Booting                  // it has an instance
	SettingUp                // its first updater has begun
	Joining                  // Ray has been started on it
	Running                  // Ray has seen it alive
	Updating                 // an updater brings it up to date
	Recovering               // Ray lost it, and is being started again
	Draining                 // Ray has been asked to give it up
	Terminating              // the provider has been asked to end it, or its request is cancelled
	Terminated               // its tenure is over
)

var phaseNames = []string{
	"requested", "booting", "setting_up", "joining", "running",
	"updating", "recovering", "draining", "terminating", "terminated",
}

func (p Phase) String() string {
	if int(p) >= len(phaseNames) {
		return "unknown"
	}
	return phaseNames[p]
}

// Starting reports whether the node has yet to join.
func (p Phase) Starting() bool { return p < Running }

// Leaving reports whether the node's removal has begun.
func (p Phase) Leaving() bool { return p >= Draining }
