package ray

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/events"
)

var (
	errReplaced    = errors.New("the Ray head has been replaced")
	errUnknownCall = errors.New("cannot be used on this Ray")
	errWatching    = errors.New("tidelog only watches this cluster")
	errNotFound    = errors.New("not found")
	errToken       = &events.Problem{
		Class:   events.ProblemDenied,
		Message: "the token was refused; give tidelog RAY_AUTH_MODE=token and the head's RAY_AUTH_TOKEN",
	}
)

// head calls one cluster's GCS. Each call names the cluster, so none lands on a later head at the same address.
type head struct {
	conn               *grpc.ClientConn
	address, token, id string
	secure             bool
	// raylet says that the address is a node's, to which advice about the GCS does not apply.
	raylet bool
	// observed says that the cluster is meant to keep its own autoscaler.
	observed bool
	// reached is the IP address that answered, whatever name the address has.
	reached  netip.Addr
	dialect  raypb.Dialect
	failures *failures
}

func (h *head) call(
	ctx context.Context, method string, request proto.Message, reply any, options ...grpc.CallOption,
) error {
	err := h.invoke(ctx, method, request, reply, options)
	// A raylet's failure concerns only its node, and an empty poll always times out. Neither counts as a failing call.
	routine := h.raylet || method == raypb.Poll || errors.Is(ctx.Err(), context.Canceled)
	switch {
	case err == nil || errors.Is(err, errNotFound):
		h.failures.succeeded(method)
	case method == raypb.Resize:
		// The caller is told if this Ray lacks the call, and does without.
	case !routine || errors.Is(err, errUnknownCall):
		h.failures.failed(method, err)
	}
	return err
}

func (h *head) introduce(ctx context.Context) context.Context {
	if h.token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+h.token)
	}
	if h.id != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "ray_cluster_id", h.id)
	}
	return ctx
}

func (h *head) invoke(
	ctx context.Context, method string, request proto.Message, reply any, options []grpc.CallOption,
) error {
	if err := h.dialect.Invoke(h.introduce(ctx), h.conn, method, request, reply, options...); err != nil {
		return h.explain(ctx, method, status.Convert(err))
	}
	if reply, has := reply.(interface{ GetOutcome() *raypb.Outcome }); has {
		switch outcome := reply.GetOutcome(); outcome.GetCode() {
		case 0:
		case raypb.CodeNotFound:
			return fmt.Errorf("%s: %w", path.Base(method), errNotFound)
		default:
			return fmt.Errorf("%s at %s: error %d: %s",
				path.Base(method), h.address, outcome.Code, shortName(outcome.Message))
		}
	}
	return nil
}

func (h *head) explain(ctx context.Context, method string, failure *status.Status) error {
	message := failure.Message()
	switch code := failure.Code(); {
	case ctx.Err() != nil:
		return fmt.Errorf("no answer from Ray at %s: %w", h.address, ctx.Err())
	case code == codes.Unimplemented && method == raypb.GetClusterID:
		return fmt.Errorf("%s is not the GCS of a Ray that tidelog knows; check --ray-address", h.address)
	case code == codes.Unimplemented:
		return fmt.Errorf("%s %w: %s", path.Base(method), errUnknownCall, cmp.Or(message, "it has no such call"))
	case h.raylet:
		return fmt.Errorf("the raylet at %s: %s: %s", h.address, code, message)
	// A replaced head and a wrong token have the same status code, and differ only in the message.
	case code == codes.Unauthenticated && strings.HasPrefix(message, "WrongClusterID"):
		return errReplaced
	case code == codes.Unauthenticated:
		return fmt.Errorf("at %s: %w", h.address, errToken)
	case code == codes.Unavailable && strings.Contains(message, "connection refused") && h.observed:
		return fmt.Errorf("nothing listens at %s; start Ray's head, or set --ray-address", h.address)
	case code == codes.Unavailable && strings.Contains(message, "connection refused"):
		return fmt.Errorf("nothing listens at %s; start Ray's head with --no-monitor, or set --ray-address", h.address)
	case code == codes.Unavailable && !h.secure && strings.Contains(message, "server preface"):
		return fmt.Errorf("%s hung up; if Ray uses TLS, give tidelog the same RAY_USE_TLS and RAY_TLS_* settings",
			h.address)
	default:
		return fmt.Errorf("%s at %s: %s: %s", path.Base(method), h.address, code, message)
	}
}

// key is a place in Ray's key-value store.
type key struct{ namespace, name string }

// get gives nil for a key that is not there.
func (h *head) get(ctx context.Context, k key) ([]byte, error) {
	var reply raypb.GetReply
	err := h.call(ctx, raypb.KVGet, &raypb.GetRequest{Namespace: []byte(k.namespace), Key: []byte(k.name)}, &reply)
	if errors.Is(err, errNotFound) {
		return nil, nil
	}
	return reply.Value, err
}

// getMany reads keys of one namespace in one call, and leaves out those that are not there.
func (h *head) getMany(ctx context.Context, keys ...key) (map[key][]byte, error) {
	var reply raypb.GetManyReply
	request := &raypb.GetManyRequest{Namespace: []byte(keys[0].namespace)}
	for _, k := range keys {
		request.Keys = append(request.Keys, []byte(k.name))
	}
	err := h.call(ctx, raypb.KVGetMany, request, &reply)
	values := map[key][]byte{}
	for _, entry := range reply.Found {
		values[key{keys[0].namespace, string(entry.Key)}] = entry.Value
	}
	return values, err
}

func (h *head) put(ctx context.Context, k key, value []byte) error {
	request := &raypb.PutRequest{Namespace: []byte(k.namespace), Key: []byte(k.name), Value: value, Overwrite: true}
	return h.call(ctx, raypb.KVPut, request, &raypb.PutReply{})
}

// add writes a key unless it exists. Of several callers, exactly one succeeds.
func (h *head) add(ctx context.Context, k key, value []byte) (added bool, err error) {
	var reply raypb.PutReply
	request := &raypb.PutRequest{Namespace: []byte(k.namespace), Key: []byte(k.name), Value: value}
	err = h.call(ctx, raypb.KVPut, request, &reply)
	return reply.Added, err
}

func (h *head) delete(ctx context.Context, k key) error {
	request := &raypb.GetRequest{Namespace: []byte(k.namespace), Key: []byte(k.name)}
	return h.call(ctx, raypb.KVDelete, request, &raypb.Acknowledgement{})
}
