package clusteryaml

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	// rayStartFlags captures the rest of a `ray start`, up to the end of its shell command.
	rayStartFlags = regexp.MustCompile(`\bray[ \t]+start\b([^\n;&|]*)`)
	addressFlag   = regexp.MustCompile(`[ \t]--address(?:=|[ \t]+)(\S+)`)
	literalPort   = regexp.MustCompile(`:['"]*(\d+)['")]*$`)
	shellComment  = regexp.MustCompile(`(?m)^[ \t]*#.*$`)
)

// rayPort returns the port at which the commands join the head, or 0 unless each `ray start` spells out the same one.
func rayPort(commands []string) int {
	script := strings.ReplaceAll(shellComment.ReplaceAllString(strings.Join(commands, "\n"), ""), "\\\n", " ")
	agreed := 0
	for _, start := range rayStartFlags.FindAllStringSubmatch(script, -1) {
		port := addressPort(start[1])
		if port == 0 || agreed != 0 && port != agreed {
			return 0
		}
		agreed = port
	}
	return agreed
}

func addressPort(flags string) int {
	addresses := addressFlag.FindAllStringSubmatch(flags, -1)
	if len(addresses) != 1 {
		return 0
	}
	digits := literalPort.FindStringSubmatch(addresses[0][1])
	if digits == nil {
		return 0
	}
	port, err := strconv.ParseUint(digits[1], 10, 16)
	if err != nil {
		return 0
	}
	return int(port)
}
