package setup

import "context"

// findRaylet prints "found" if a raylet runs on the host, in whichever container.
const findRaylet = `ps -A -o stat= -o comm= | awk '$1 !~ /Z/ && $NF ~ /(^|\/)raylet$/ { print "found"; exit }'`

// keepsRay is asked just before each step that would end Ray's processes. The first answer stands for the
// rest of the update: later steps build on one that was left out, and a Ray that was ended must be started again,
// though the head takes a while to notice that it is gone.
func (u *update) keepsRay() bool {
	if u.noRestart {
		return true
	}
	if !u.asked && u.inUse() {
		u.note("Ray has work on the node, so the steps that would end it are left out")
		u.deferred = true
	}
	u.asked = true
	return u.deferred
}

func (u *update) inUse() bool { return u.request.InUse != nil && u.request.InUse() }

// leavesOut reports whether a set-up command would stop a Ray that must be kept. It goes by the words `ray stop`, so a
// script that stops Ray is not recognised.
func (u *update) leavesOut(place, command string) bool {
	if !rayStop.MatchString(command) || !u.keepsRay() {
		return false
	}
	u.note("%s is left out, because it would stop Ray", place)
	u.deferred = true
	return true
}

// allowStartIfRayIsGone lifts no_restart for a container that had to be started. Ray ended with the earlier
// one, unless it runs in a container of another name or on the host itself.
func (u *update) allowStartIfRayIsGone(ctx context.Context) error {
	if !u.noRestart {
		return nil
	}
	return u.within(ctx, "looking for a running Ray", choreLimit, func(ctx context.Context) error {
		answer, err := u.ask(ctx, findRaylet)
		u.noRestart = answer == "found"
		return err
	})
}
