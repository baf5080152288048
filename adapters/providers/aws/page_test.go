package aws

import (
	"context"
	"io"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

func replyWith(instances ...string) string {
	return `<?xml version="1.0"?>` + "\n" + `<DescribeInstancesResponse xmlns="http://ec2.amazonaws.com/doc/2016-11-15/">` +
		`<requestId>r</requestId><reservationSet><item><ownerId>1</ownerId><instancesSet><item>` + strings.Join(instances, "</item><item>") +
		`</item></instancesSet></item></reservationSet><nextToken>n</nextToken></DescribeInstancesResponse>`
}

// wholeInstance has every field that EC2 gives.
func wholeInstance(t testing.TB) string {
	text, err := os.ReadFile("../../internal/testing/bench/testdata/instance.xml")
	if err != nil {
		t.Fatal(err)
	}
	fields := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(string(text)), "<item>"), "</item>")
	return strings.NewReplacer("$launched", "2026-03-01T14:05:09.000Z",
		"$reason", "<stateReason><code>Server.X</code><message>why</message></stateReason>").Replace(fields)
}

const tagged = `<tagSet><item><key>Name</key><value>a</value></item></tagSet>`

var (
	plainReplies = map[string]string{
		"empty elements":   replyWith(`<imageId>a</imageId><instanceId>i-1</instanceId><reason/><tagSet />`, `<tagSet></tagSet><stateReason/>`),
		"a nested address": replyWith(`<privateIpAddress>a</privateIpAddress><networkInterfaceSet><item><privateIpAddress>b</privateIpAddress></item></networkInterfaceSet>`),
		"escaped text":     replyWith(`<tagSet><item><key>k</key><value>a/> &lt;b>&#65;</value></item></tagSet><imageId>x/></imageId><reason>a` + "\r\n" + `b</reason>`),
		"repeated tags":    replyWith(tagged, tagged+`<instanceId>i-2</instanceId>`, strings.Replace(tagged, ">a<", ">b<", 1)),
		"indentation":      strings.ReplaceAll(replyWith(`<instanceState><name> running</name></instanceState>`+tagged), "><", ">\n  <"),
		"no instances":     `<DescribeInstancesResponse><reservationSet/></DescribeInstancesResponse>`,
	}
	oddReplies = map[string]string{
		"character data": replyWith(`<reason><![CDATA[</reason>]]></reason>`),
		"a comment":      replyWith(`<imageId><!-- <a> --></imageId><instanceId>i-1</instanceId>`),
		"an attribute":   replyWith(`<imageId a="/>">x</imageId><instanceId>i-1</instanceId>`),
		"a prefix":       replyWith(`<a:instanceId>i-1</a:instanceId>`),
		"a bad time":     replyWith(`<launchTime>noon</launchTime>`),
		"a bad entity":   replyWith(`<reason>&none;</reason>`),
		"a cut":          replyWith(tagged, tagged)[:300],
		"a proxy's page": `<html><body>hello</body></html>`,
		"nothing":        "",
	}
)

// describeReply gives a reply to the SDK, and with intercept to this package's reader first.
func describeReply(reply string, intercept bool) (*page, error) {
	api := ec2.New(ec2.Options{
		Region: "us-west-2", Retryer: sdk.NopRetryer{}, Logger: logging.Nop{},
		HTTPClient: smithyhttp.ClientDoFunc(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(reply))}, nil
		}),
	})
	var reader pageReader
	var options []func(*ec2.Options)
	if intercept {
		options = append(options, reader.intercept)
	}
	output, err := api.DescribeInstances(context.Background(), &ec2.DescribeInstancesInput{}, options...)
	if err != nil {
		return nil, err
	}
	decoded := reader.pageOf(output)
	for _, each := range decoded.machines {
		if len(each.tags) == 0 {
			each.tags = nil
		}
	}
	return decoded, nil
}

func TestRepliesReadAsInTheSDK(t *testing.T) {
	compare := func(name, reply string, plain bool) {
		want, wantErr := describeReply(reply, false)
		got, err := describeReply(reply, true)
		if !reflect.DeepEqual(got, want) || (err == nil) != (wantErr == nil) {
			t.Errorf("%s: got %+v and %v, want %+v and %v", name, got, err, want, wantErr)
		}
		if decoded := decodePage([]byte(reply)) != nil; decoded != plain {
			t.Errorf("%s: decoded without the SDK: %t", name, decoded)
		}
	}
	compare("every field", replyWith(wholeInstance(t)), true)
	for name, reply := range plainReplies {
		compare(name, reply, true)
	}
	for name, reply := range oddReplies {
		compare(name, reply, false)
	}
}

// FuzzRepliesReadAsInTheSDK varies the texts and the markup within an instance.
func FuzzRepliesReadAsInTheSDK(f *testing.F) {
	f.Add("a&amp;b", "<a><b/>c</a>")
	f.Add("<![CDATA[x]]>", `<a b=">"/>`)
	f.Fuzz(func(t *testing.T, text, unread string) {
		reply := replyWith("<placement>" + unread + "</placement><reason>" + text + "</reason>" +
			"<tagSet><item><key>k</key><value>" + text + "</value></item></tagSet>")
		got, err := describeReply(reply, true)
		if want, wantErr := describeReply(reply, false); wantErr == nil && !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v and %v, want %+v", reply, got, err, want)
		}
	})
}

func BenchmarkDecodePage(b *testing.B) {
	reply := []byte(replyWith(slices.Repeat([]string{wholeInstance(b)}, pageSize)...))
	b.SetBytes(int64(len(reply)))
	for b.Loop() {
		decodePage(reply)
	}
}
