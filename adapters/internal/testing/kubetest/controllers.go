package kubetest

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// startServiceProxy stands in for cluster DNS and kube-proxy, and returns its URL. It is an HTTP proxy that leads to
// head pods, by the name of their service or by their address, and nowhere else.
func (c *Cluster) startServiceProxy() string {
	forward := &httputil.ReverseProxy{
		Rewrite: func(*httputil.ProxyRequest) {}, Transport: &http.Transport{DisableKeepAlives: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, err.Error(), http.StatusBadGateway)
		},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var heads corev1.PodList
		_ = c.Try("GET", "/api/v1/pods?labelSelector=ray.io/node-type=head", nil, &heads)
		for _, pod := range heads.Items {
			if host, ip := r.URL.Hostname(), pod.Status.PodIP; ip != "" && (host == ip || host == headService(&pod)) {
				r.URL.Host = net.JoinHostPort(ip, r.URL.Port())
				forward.ServeHTTP(w, r)
				return
			}
		}
		http.Error(w, "no head pod has this name", http.StatusBadGateway)
	}))
	c.t.Cleanup(server.Close)
	return server.URL
}

func headService(head *corev1.Pod) string {
	return head.Labels["ray.io/cluster"] + "-head-svc." + head.Namespace + ".svc.cluster.local"
}

// StartCollector stands in for the garbage collector in the default namespace. What a deleted RayCluster owned goes
// at once, so an autoscaler loses its role before its pod has ended.
func (c *Cluster) StartCollector() {
	c.repeat(500*time.Millisecond, func() {
		for _, path := range []string{
			"/apis/rbac.authorization.k8s.io/v1/namespaces/default/rolebindings",
			"/api/v1/namespaces/default/serviceaccounts", "/api/v1/namespaces/default/pods",
		} {
			c.collect(path)
		}
	})
}

func (c *Cluster) collect(path string) {
	// The owners are listed last, so that they include those of all the objects.
	var objects, owners metav1.PartialObjectMetadataList
	if c.Try("GET", path, nil, &objects) != nil || c.Try("GET", "/apis/ray.io/v1/rayclusters", nil, &owners) != nil {
		return
	}
	living := map[types.UID]bool{}
	for _, owner := range owners.Items {
		living[owner.UID] = true
	}
	for _, object := range objects.Items {
		owner := metav1.GetControllerOf(&object)
		if owner != nil && owner.Kind == "RayCluster" && !living[owner.UID] && object.DeletionTimestamp == nil {
			_ = c.Try("DELETE", path+"/"+object.Name, nil, nil)
		}
	}
}

// repeat calls a function, with pauses, until the test ends.
func (c *Cluster) repeat(pause time.Duration, call func()) {
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stop:
				return
			case <-time.After(pause):
				call()
			}
		}
	}()
	c.t.Cleanup(func() {
		close(stop)
		<-stopped
	})
}
