package aws

import (
	"bytes"
	"io"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	smithytime "github.com/aws/smithy-go/time"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// A page is one reply to DescribeInstances.
type page struct {
	machines []*machine
	next     string
}

// A pageReader decodes replies in place of the SDK, which takes seconds for 10,000 instances.
type pageReader struct {
	reply bytes.Buffer
	// page is nil if the latest reply was left to the SDK.
	page *page
}

// intercept is an option for DescribeInstances. The SDK gets an empty reply in place of one that has been decoded, and
// decodes any other itself.
func (r *pageReader) intercept(options *ec2.Options) {
	inner := options.HTTPClient
	options.HTTPClient = smithyhttp.ClientDoFunc(func(request *http.Request) (*http.Response, error) {
		response, err := inner.Do(request)
		if err != nil || response.StatusCode != http.StatusOK {
			return response, err
		}
		defer response.Body.Close()
		r.reply.Reset()
		if _, err := r.reply.ReadFrom(response.Body); err != nil {
			return nil, err
		}
		r.page, response.Body = decodePage(r.reply.Bytes()), io.NopCloser(&r.reply)
		if r.page != nil {
			response.Body = io.NopCloser(strings.NewReader("<DescribeInstancesResponse/>"))
		}
		return response, nil
	})
}

// pageOf returns the page of a call that has succeeded.
func (r *pageReader) pageOf(output *ec2.DescribeInstancesOutput) *page {
	if r.page != nil {
		return r.page
	}
	decoded := &page{}
	if output.NextToken != nil {
		decoded.next = *output.NextToken
	}
	for _, reservation := range output.Reservations {
		decoded.machines = append(decoded.machines, machinesOf(reservation.Instances)...)
	}
	return decoded
}

type pageDecoder struct {
	*scanner
	page
	// tagSets has the tags by their XML. The instances of one launch have the same.
	tagSets map[string]map[string]string
}

// decodePage returns nil for a reply that the scanner cannot handle.
func decodePage(reply []byte) *page {
	d := &pageDecoder{scanner: scanRoot(reply), tagSets: map[string]map[string]string{}}
	listed := false
	for name := range d.children {
		switch string(name) {
		case "nextToken":
			d.next = d.text()
		case "reservationSet":
			listed = true
			d.eachItem(d.readReservation)
		}
	}
	if d.failed || !listed {
		return nil
	}
	return new(d.page)
}

func (d *pageDecoder) eachItem(read func()) {
	for name := range d.children {
		if string(name) == "item" {
			read()
		} else {
			d.fail()
		}
	}
}

func (d *pageDecoder) readReservation() {
	for name := range d.children {
		if string(name) == "instancesSet" {
			d.eachItem(d.readInstance)
		}
	}
}

func (d *pageDecoder) readInstance() {
	m := &machine{}
	for name := range d.children {
		switch string(name) {
		case "instanceId":
			m.id = d.text()
		case "privateIpAddress":
			m.ip = d.text()
		case "instanceState":
			_, state := d.pair("code", "name")
			m.state = types.InstanceStateName(state)
		case "stateReason":
			m.reasonCode, m.reasonMessage = d.pair("code", "message")
		case "reason":
			m.transition = d.text()
		case "launchTime":
			launched, err := smithytime.ParseDateTime(d.text())
			if err != nil {
				d.fail()
			}
			m.launched = launched
		case "instanceLifecycle":
			m.lifecycle = types.InstanceLifecycleType(d.text())
		case "rootDeviceType":
			m.rootDevice = types.DeviceType(d.text())
		case "spotInstanceRequestId":
			m.spotRequest = d.text()
		case "tagSet":
			m.tags = d.readTags()
		}
	}
	d.machines = append(d.machines, m)
}

// pair reads the texts of two children.
func (d *pageDecoder) pair(firstName, secondName string) (first, second string) {
	for name := range d.children {
		switch string(name) {
		case firstName:
			first = d.text()
		case secondName:
			second = d.text()
		}
	}
	return first, second
}

func (d *pageDecoder) readTags() map[string]string {
	start := *d.scanner
	source := d.skip()
	if tags, known := d.tagSets[string(source)]; known || d.failed {
		return tags
	}
	*d.scanner = start
	tags := map[string]string{}
	d.eachItem(func() {
		key, value := d.pair("key", "value")
		tags[rayTagName(key)] = value
	})
	d.tagSets[string(source)] = tags
	return tags
}
