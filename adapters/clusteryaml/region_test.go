package clusteryaml

import (
	"fmt"
	"strings"
	"testing"
)

func strict() Options {
	options := offline
	options.Strict = true
	return options
}

func TestAZoneIsNoRegion(t *testing.T) {
	for zone, want := range map[string]string{
		"us-east-1a": `"us-east-1"`, "us-gov-west-1b": `"us-gov-west-1"`, "US-EAST-1A": `"us-east-1"`,
		"'us-west-2a,us-west-2b'": `"us-west-2"`, "us-west-2-lax-1a": `"us-west-2"`, "us-west-2-lax-1": `"us-west-2"`,
		"us-east-1-wl1-bos-wlz-1": `"us-east-1"`, "us-central1-a": `"us-central1"`, "use1-az4": "the name of its region",
	} {
		text := []byte(edit("us-west-2", zone))
		if _, err := Parse("c", text, strict()); err == nil || !strings.Contains(err.Error(), "write "+want) {
			t.Errorf("%s: got %v, want %s", zone, err, want)
		}
	}
}

func TestAZoneStopsNothingThatMayWork(t *testing.T) {
	const zoned = "provider: {type: aws, region: us-east-1a%s}"
	for name, config := range map[string]*Config{
		"a daemon":        parse(t, fmt.Sprintf(zoned, "")),
		"an own endpoint": parseWith(t, fmt.Sprintf(zoned, ", aws_credentials: {endpoint_url: 'http://ec2.test'}"), strict()),
		"another cloud":   parseWith(t, edit("type: aws", "type: gcp", "us-west-2", "europe-west4-b"), strict()),
	} {
		expect(t, name, strings.Contains(fmt.Sprint(config.Warnings), "is a zone"), true)
	}
}

func TestRealRegionsPass(t *testing.T) {
	for provider, regions := range map[string]string{
		"aws":    "us-east-1 ap-southeast-7 us-gov-west-1 cn-northwest-1 us-isob-east-1 eusc-de-east-1 us-east-1-fips",
		"gcp":    "us-central1 europe-west12 northamerica-northeast2",
		"aliyun": "cn-hangzhou cn-north-2-gov-1 cn-shanghai-finance-1",
	} {
		for region := range strings.FieldsSeq(regions) {
			config := parse(t, edit("type: aws", "type: "+provider, "us-west-2", region))
			expect(t, region, strings.Contains(fmt.Sprint(config.Warnings), "is a zone"), false)
		}
	}
}
