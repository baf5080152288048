package clusteryaml

import (
	"regexp"
	"strings"
)

// The forms of a zone's name. The first group is the zone's region, where the name tells it.
var (
	// As in us-east-1a and us-gov-west-1b.
	letteredZone = regexp.MustCompile(`^([a-z]+(?:-[a-z]+)+-\d+)-?[a-z]$`)
	// As in us-central1-a.
	googleZone = regexp.MustCompile(`^([a-z]+-[a-z]+\d+)-(?:[a-z]|ai\d+[a-z])$`)
	// As in us-west-2-lax-1a and us-east-1-wl1-bos-wlz-1. Other clouds have regions of this form.
	ec2LocalZone = regexp.MustCompile(`^([a-z]+(?:-[a-z]+)+-\d+)(?:-[a-z]+\d*)+-\d+[a-z]?$`)
	// As in use1-az4.
	ec2ZoneID = regexp.MustCompile(`^()[a-z]+\d+(?:-[a-z]+\d+)*-az\d+$`)
)

// checkRegion catches a zone that is given as the region. EC2 has no endpoint for a zone, so `check` fails.
// A daemon only warns: it may be there to observe, or have an endpoint from AWS's own config.
func (l *loader) checkRegion() {
	provider := &l.config.Provider
	forms := []*regexp.Regexp{letteredZone, googleZone}
	if l.dialect.EC2 {
		forms = append(forms, ec2LocalZone, ec2ZoneID)
	}
	report := l.provider.warn
	if l.dialect.EC2 && l.options.Strict && provider.AWSCredentials["endpoint_url"] == "" {
		report = l.provider.refuse
	}
	first, _, _ := strings.Cut(provider.Region, ",")
	for _, form := range forms {
		switch match := form.FindStringSubmatch(strings.ToLower(strings.TrimSpace(first))); {
		case match == nil:
		case match[1] == "":
			report("region", "%q is the id of a zone: write the name of its region, such as us-east-1", provider.Region)
		default:
			report("region", "%q is a zone: write %q, and put the zone in availability_zone", provider.Region, match[1])
		}
	}
}
