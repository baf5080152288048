// Package awswire works around a race between the AWS SDK and net/http.
package awswire

import (
	"io"
	"net/http"

	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Client wraps an HTTP client so that a quick reply is not cut off.
//
// The SDK closes a request's body once the reply begins, and the body's WriteTo fails from then on.
// On a busy machine net/http looks for the body's end only after that, takes the failure for a broken
// connection, and closes it under the reply. Read reports a plain end, so only Read is passed on.
func Client(inner smithyhttp.ClientDo) smithyhttp.ClientDo {
	return smithyhttp.ClientDoFunc(func(request *http.Request) (*http.Response, error) {
		if request.Body != nil && request.Body != http.NoBody {
			request = request.Clone(request.Context())
			request.Body = struct{ io.ReadCloser }{request.Body}
		}
		return inner.Do(request)
	})
}
