package raypb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// Dialect makes calls as one version of Ray expects them. The zero value uses the numbers in ray.proto.
type Dialect struct{ routes map[string]route }

// A route is a method as one Ray has it. With err set, the method cannot be called.
type route struct {
	path           string
	request, reply layout
	err            error
}

// Learn asks a GCS for the descriptions of its services and of its raylets', through gRPC's reflection. A server that
// gives none is assumed to match ray.proto.
func Learn(ctx context.Context, conn grpc.ClientConnInterface) (Dialect, error) {
	files, err := describe(ctx, conn)
	if status.Code(err) == codes.Unimplemented {
		return Dialect{}, nil
	} else if err != nil {
		return Dialect{}, err
	}
	dialect := Dialect{routes: map[string]route{}}
	for method := range signatures {
		dialect.routes[method] = findRoute(files, method)
	}
	return dialect, nil
}

func describe(ctx context.Context, conn grpc.ClientConnInterface) (*protoregistry.Files, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := reflection.NewServerReflectionClient(conn).ServerReflectionInfo(ctx)
	if err != nil {
		return nil, err
	}
	files := map[string]*descriptorpb.FileDescriptorProto{}
	for _, service := range services() {
		question := &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: service}
		// Why a stream has ended is told by Recv.
		err := stream.Send(&reflection.ServerReflectionRequest{MessageRequest: question})
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		answer, err := stream.Recv()
		if err != nil {
			return nil, err
		}
		for _, data := range answer.GetFileDescriptorResponse().GetFileDescriptorProto() {
			file := &descriptorpb.FileDescriptorProto{}
			if err := proto.Unmarshal(data, file); err != nil {
				return nil, err
			}
			files[file.GetName()] = file
		}
	}
	all := &descriptorpb.FileDescriptorSet{File: slices.Collect(maps.Values(files))}
	return protodesc.FileOptions{AllowUnresolvable: true}.NewFiles(all)
}

func services() []string {
	var names []string
	for _, method := range slices.AppendSeq(slices.Collect(maps.Keys(signatures)), maps.Values(laterPaths)) {
		names = append(names, path.Base(path.Dir(method)))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// findRoute tries the later path first, since Ray can go on describing a service that it no longer serves.
func findRoute(files *protoregistry.Files, method string) route {
	for _, candidate := range []string{laterPaths[method], method} {
		name := strings.ReplaceAll(strings.TrimPrefix(candidate, "/"), "/", ".")
		found, _ := files.FindDescriptorByName(protoreflect.FullName(name))
		theirs, is := found.(protoreflect.MethodDescriptor)
		if !is {
			continue
		}
		ours := signatures[method]
		request, requestErr := layoutOf(ours.request.ProtoReflect().Descriptor(), theirs.Input())
		reply, replyErr := layoutOf(ours.reply.ProtoReflect().Descriptor(), theirs.Output())
		if err := errors.Join(requestErr, replyErr); err != nil {
			return route{err: status.Error(codes.Unimplemented, strings.ReplaceAll(err.Error(), "\n", "; "))}
		}
		return route{path: candidate, request: request, reply: reply.reversed()}
	}
	return route{err: status.Error(codes.Unimplemented, "it has no such call")}
}

// Has reports whether a method can be called.
func (d Dialect) Has(method string) bool { return d.routes[method].err == nil }

// Invoke calls one of this package's methods. The reply may be a *[Raw]. A method that this Ray lacks, or has
// without a vital field, is not sent, and fails as unimplemented.
func (d Dialect) Invoke(
	ctx context.Context, conn grpc.ClientConnInterface, method string, request proto.Message, reply any,
	options ...grpc.CallOption,
) error {
	route, known := d.routes[method]
	switch {
	case !known:
		return conn.Invoke(ctx, method, request, reply, options...)
	case route.err != nil:
		return route.err
	}
	sent, err := proto.Marshal(request)
	if err == nil {
		sent, err = route.request.rewrite(sent)
	}
	if err != nil {
		return err
	}
	if route.reply == nil {
		return conn.Invoke(ctx, route.path, new(Raw(sent)), reply, options...)
	}
	var received Raw
	if err := conn.Invoke(ctx, route.path, new(Raw(sent)), &received, options...); err != nil {
		return err
	}
	received, err = route.reply.rewrite(received)
	if err != nil {
		return fmt.Errorf("the reply cannot be read: %w", err)
	}
	return Codec{}.Unmarshal(mem.BufferSlice{mem.SliceBuffer(received)}, reply)
}
