package aws

import (
	"bytes"
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// instanceFields are all that this package reads of a described instance. They are a fifth of what EC2
// sends, and the SDK takes seconds to decode the rest for 10,000 instances.
var instanceFields = map[string]bool{
	"instanceId": true, "instanceState": true, "stateReason": true, "privateIpAddress": true, "launchTime": true,
	"tagSet": true, "spotInstanceRequestId": true, "instanceLifecycle": true, "rootDeviceType": true, "reason": true,
}

// fieldDepth counts the elements around an instance's field: the response, reservationSet, item, instancesSet and item.
const fieldDepth = 5

// trimmed is an option for DescribeInstances that leaves only instanceFields for the SDK to decode.
func trimmed(options *ec2.Options) {
	inner := options.HTTPClient
	options.HTTPClient = smithyhttp.ClientDoFunc(func(request *http.Request) (*http.Response, error) {
		response, err := inner.Do(request)
		if err != nil || response.StatusCode != http.StatusOK {
			return response, err
		}
		defer response.Body.Close()
		reply, err := io.ReadAll(response.Body)
		if err != nil {
			return nil, err
		}
		response.Body = io.NopCloser(bytes.NewReader(trim(reply)))
		return response, nil
	})
}

// trim cuts the unwanted fields out of a reply. It knows only plain tags, and returns the reply whole
// if it meets other markup or an element that does not end, so that the SDK has the last word on those.
func trim(reply []byte) []byte {
	kept := make([]byte, 0, len(reply)/4)
	// reply[:copied] is dealt with, and cutting says that an unwanted field is open.
	depth, copied, cutting := 0, 0, false
	for at := 0; ; {
		skip := bytes.IndexByte(reply[at:], '<')
		if skip < 0 {
			break
		}
		start := at + skip
		length := bytes.IndexByte(reply[start:], '>')
		if length < 2 {
			return reply
		}
		tag := reply[start+1 : start+length]
		at = start + length + 1
		switch {
		case depth == 0 && start == 0 && isDeclaration(tag):
			continue
		case !isPlain(tag, depth):
			return reply
		case tag[0] == '/':
			depth--
		default:
			name, empty := bytes.CutSuffix(tag, []byte("/"))
			if depth == fieldDepth && !instanceFields[string(bytes.TrimSpace(name))] {
				kept, cutting = append(kept, reply[copied:start]...), true
			}
			if !empty {
				depth++
			}
		}
		if cutting && depth == fieldDepth {
			copied, cutting = at, false
		}
	}
	if depth != 0 {
		return reply
	}
	return append(kept, reply[copied:]...)
}

func isDeclaration(tag []byte) bool { return tag[0] == '?' && tag[len(tag)-1] == '?' }

// isPlain reports whether the text up to a '>' is surely a whole tag, and names an element with no prefix.
// Only the response's own tag has attributes.
func isPlain(tag []byte, depth int) bool {
	if tag[0] == '!' || tag[0] == '?' {
		return false
	}
	if depth == 0 {
		return bytes.Count(tag, []byte(`"`))%2 == 0 && bytes.IndexByte(tag, '\'') < 0
	}
	for _, c := range tag {
		if c == '=' || c == ':' {
			return false
		}
	}
	return true
}
