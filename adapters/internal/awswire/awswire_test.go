package awswire_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/tidelog/tidelog/adapters/internal/awswire"
)

func TestARequestEndsCleanlyAfterItsReplyHasBegun(t *testing.T) {
	const form = "Action=DescribeInstances"
	request, err := smithyhttp.NewStackRequest().(*smithyhttp.Request).SetStream(strings.NewReader(form))
	if err != nil {
		t.Fatal(err)
	}
	var body io.Reader
	sent := make([]byte, len(form))
	transport := smithyhttp.ClientDoFunc(func(r *http.Request) (*http.Response, error) {
		body = r.Body
		_, err := io.ReadFull(body, sent)
		return &http.Response{Body: http.NoBody}, err
	})
	if _, _, err := smithyhttp.NewClientHandlerWithOptions(awswire.Client(transport)).Handle(t.Context(), request); err != nil || string(sent) != form {
		t.Fatalf("sent %q: %v", sent, err)
	}
	// This is how net/http checks that nothing follows the declared length.
	if extra, err := io.Copy(io.Discard, body); extra != 0 || err != nil {
		t.Errorf("%d more bytes, and the error %v, on which net/http would close the connection", extra, err)
	}
}
