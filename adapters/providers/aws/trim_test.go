package aws

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
)

func replyWith(fields string) string {
	return `<?xml version="1.0"?>` + "\n" + `<DescribeInstancesResponse xmlns="http://ec2.amazonaws.com/doc/2016-11-15/">` +
		`<reservationSet><item><instancesSet><item>` + fields + `</item></instancesSet></item></reservationSet><nextToken>n</nextToken></DescribeInstancesResponse>`
}

var trimCases = []struct{ name, fields, want string }{
	{"unread fields go", `<imageId>a</imageId><instanceId>i-1</instanceId><dnsName/><tagSet />`, `<instanceId>i-1</instanceId><tagSet />`},
	{"a nested address is not the instance's", `<networkInterfaceSet><item><privateIpAddress>b</privateIpAddress></item></networkInterfaceSet><privateIpAddress>a</privateIpAddress>`, `<privateIpAddress>a</privateIpAddress>`},
	{"a tag's text is not markup", `<tagSet><item><value>a/> &lt;b></value></item></tagSet><imageId>x/></imageId>`, `<tagSet><item><value>a/> &lt;b></value></item></tagSet>`},
	{"character data is left to the SDK", `<reason><![CDATA[</reason>]]></reason><dnsName/>`, `<reason><![CDATA[</reason>]]></reason><dnsName/>`},
	{"attributes are left to the SDK", `<instanceId a="/>">i-1</instanceId><dnsName/>`, `<instanceId a="/>">i-1</instanceId><dnsName/>`},
	{"an open element is left to the SDK", `<dnsName/><reason>`, `<dnsName/><reason>`},
}

func TestTrimmingAListing(t *testing.T) {
	for _, each := range trimCases {
		if got := string(trim([]byte(replyWith(each.fields)))); got != replyWith(each.want) {
			t.Errorf("%s: got %s", each.name, got)
		}
	}
}

// wanted is what a full parser finds of a reply, outside the unread fields.
func wanted(reply []byte) (found []string, err error) {
	var path []string
	for decoder := xml.NewDecoder(bytes.NewReader(reply)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			return nil, err
		}
		text := ""
		switch token := token.(type) {
		case xml.StartElement:
			path = append(path, token.Name.Local)
		case xml.EndElement:
			path = path[:len(path)-1]
			continue
		case xml.CharData:
			text = string(token)
		}
		// An instance has no text of its own.
		if len(path) < fieldDepth || len(path) > fieldDepth && instanceFields[path[fieldDepth]] {
			found = append(found, fmt.Sprint(path, text))
		}
	}
}

func FuzzTrimKeepsAllThatIsRead(f *testing.F) {
	for _, each := range trimCases {
		f.Add([]byte(replyWith(each.fields)))
	}
	f.Fuzz(func(t *testing.T, reply []byte) {
		short := trim(reply)
		before, err := wanted(reply)
		if err != nil {
			return
		}
		if after, err := wanted(short); err != nil || !slices.Equal(before, after) {
			t.Errorf("%q became %q: %v", reply, short, err)
		}
	})
}
