// Package kube is what the KubeRay and plain-pod providers share: a small client of the API server, the classes of its
// errors, and what a pod's status says about the pod.
//
// The system tests run a real API server, scheduler and etcd, but the kubelet is a stand-in that runs containers as
// local processes. So image pulls, OOM kills, the kubelet's evictions, a container runtime's exec, init containers,
// probes, volumes and queues such as Kueue are untested.
package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/transport"
	"k8s.io/klog/v2"
)

const (
	// callTimeout ends a call to a server that has stopped answering.
	callTimeout = 30 * time.Second
	// throttleRetries lets an operation of several calls get through a server that sheds some of them.
	throttleRetries = 2
)

// A Resource is a kind of object in a namespace.
type Resource struct{ prefix, plural string }

// The resources that the providers use.
var (
	Pods        = Resource{"/api/v1", "pods"}
	Services    = Resource{"/api/v1", "services"}
	RayClusters = Resource{"/apis/ray.io/v1", "rayclusters"}
)

// Ingresses names the ingresses of an API version, such as networking.k8s.io/v1.
func Ingresses(apiVersion string) Resource { return Resource{"/apis/" + apiVersion, "ingresses"} }

// Client calls the API server about one namespace. Its errors wrap an *events.Problem.
type Client struct {
	Namespace string
	config    *rest.Config
	rest      *rest.RESTClient
}

// client-go logs failures that it also returns, in a format of its own.
var silenceLibrary = sync.OnceFunc(func() { klog.SetLogger(klog.Logger{}) })

// Connect finds the server and the credentials as kubectl does: in the given kubeconfig file, else
// in KUBECONFIG or ~/.kube/config, else in the pod's service account. It makes no call. An empty
// namespace means that of the credentials.
func Connect(kubeconfig, namespace string) (*Client, error) {
	silenceLibrary()
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = kubeconfig, nil
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("found no Kubernetes credentials: "+
			"run in a pod that mounts its service account's token, or set %s",
			clientcmd.RecommendedConfigPathEnvVar)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the Kubernetes credentials: %w", err)
	}
	if config.BearerTokenFile != "" {
		// By default a refused token stays in use for up to a minute. This source drops it at once.
		tokens := transport.NewCachedFileTokenSource(config.BearerTokenFile)
		config.Wrap(transport.ResettableTokenSourceWrapTransport(tokens))
		config.BearerToken, config.BearerTokenFile = "", ""
	}
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.GroupVersion = &schema.GroupVersion{Version: "v1"}
	config.UserAgent = "tidelog"
	config.WarningHandler = rest.NoWarnings{}
	config.QPS, config.Burst = 100, 200
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("reading the Kubernetes credentials: %w", err)
	}
	own, _, _ := loader.Namespace()
	return &Client{Namespace: cmp.Or(namespace, own, "default"), config: config, rest: client}, nil
}

// Get returns an object as JSON.
func (c *Client) Get(ctx context.Context, resource Resource, name string) ([]byte, error) {
	return c.call(ctx, func() *rest.Request { return c.request("GET", resource).Name(name) })
}

// Create stores a new object and returns it.
func (c *Client) Create(ctx context.Context, resource Resource, object any) ([]byte, error) {
	return c.send(ctx, object, func() *rest.Request {
		return c.request("POST", resource).SetHeader("Content-Type", runtime.ContentTypeJSON)
	})
}

// An Operation is one step of a JSON patch.
type Operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// Patch applies all of the operations or none, and returns the result.
func (c *Client) Patch(ctx context.Context, resource Resource, name string, operations []Operation) ([]byte, error) {
	return c.send(ctx, operations, func() *rest.Request {
		return c.request("PATCH", resource).Name(name).SetHeader("Content-Type", string(types.JSONPatchType))
	})
}

// Label lays labels over those of a pod.
func (c *Client) Label(ctx context.Context, pod string, labels map[string]string) error {
	_, err := c.send(ctx, map[string]any{"metadata": map[string]any{"labels": labels}}, func() *rest.Request {
		return c.request("PATCH", Pods).Name(pod).SetHeader("Content-Type", string(types.MergePatchType))
	})
	return err
}

// Delete deletes a pod by its UID, so another that has taken its name is spared.
func (c *Client) Delete(ctx context.Context, pod Pod) error {
	_, err := c.send(ctx, map[string]any{"preconditions": map[string]string{"uid": pod.UID}}, func() *rest.Request {
		return c.request("DELETE", Pods).Name(pod.Name).SetHeader("Content-Type", runtime.ContentTypeJSON)
	})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

func (c *Client) request(verb string, resource Resource) *rest.Request {
	request := c.rest.Verb(verb).AbsPath(resource.prefix).Namespace(c.Namespace).Resource(resource.plural)
	return request.MaxRetries(throttleRetries)
}

func (c *Client) send(ctx context.Context, body any, request func() *rest.Request) ([]byte, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	return c.call(ctx, func() *rest.Request { return request().Body(data) })
}

func (c *Client) call(ctx context.Context, request func() *rest.Request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	result := request().Do(ctx)
	if apierrors.IsUnauthorized(result.Error()) {
		// The token may have been rotated. The second call reads its file again.
		result = request().Do(ctx)
	}
	if err := result.Error(); err != nil {
		return nil, classify(err)
	}
	return result.Raw()
}

func (c *Client) podQuery(query url.Values) *rest.Request {
	request := c.request("GET", Pods)
	for key := range query {
		request.Param(key, query.Get(key))
	}
	return request
}

func (c *Client) watchPods(ctx context.Context, selector, version string) (io.ReadCloser, error) {
	query := url.Values{"labelSelector": {selector}, "resourceVersion": {version}, "watch": {"true"}}
	return c.podQuery(query).Stream(ctx)
}
