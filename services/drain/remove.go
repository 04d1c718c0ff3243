package drain

import (
	"context"
	"encoding/json"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

// Admission webhooks may take 30 seconds.
const removalTimeout = 35 * time.Second

// evictionVersion asks the server which version of Eviction it takes.
func (s *Service) evictionVersion(ctx context.Context) (string, error) {
	var core metav1.APIResourceList
	if err := s.conn.Client.Discovery().RESTClient().Get().AbsPath("/api/v1").Do(ctx).Into(&core); err != nil {
		return "", s.conn.Explain(err, "get", "/api/v1")
	}
	for _, resource := range core.APIResources {
		if resource.Name == "pods/eviction" && resource.Group != "" && resource.Version != "" {
			return resource.Group + "/" + resource.Version, nil
		}
	}
	return "", fault.New(fault.Conflict, "eviction-unsupported",
		"Cluster %s has no Eviction API, so PodDisruptionBudgets can't be kept. Nothing was changed. An admin can have the drain delete pods outright.", s.conn.Name)
}

// remove sends one request, for that very pod and no successor of its name.
func (s *Service) remove(ctx context.Context, r removal) error {
	// A request that is cut midway can spend the budget for two minutes and leave the pod, so let it finish.
	caller := ctx
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removalTimeout)
	defer cancel()
	defer context.AfterFunc(caller, func() { time.AfterFunc(answerWait, cancel) })()
	options := &metav1.DeleteOptions{GracePeriodSeconds: r.grace, Preconditions: metav1.NewUIDPreconditions(string(r.pod.UID))}
	client := s.conn.Client.CoreV1().RESTClient()
	request := client.Delete().Body(options)
	if r.evictionVersion != "" {
		body, err := json.Marshal(policyv1.Eviction{
			TypeMeta:      metav1.TypeMeta{APIVersion: r.evictionVersion, Kind: "Eviction"},
			ObjectMeta:    metav1.ObjectMeta{Namespace: r.pod.Namespace, Name: r.pod.Name},
			DeleteOptions: options,
		})
		if err != nil {
			return err
		}
		request = client.Post().SubResource("eviction").SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body)
	}
	// Left to itself, client-go obeys Retry-After ten times without a word.
	return request.Namespace(r.pod.Namespace).Resource("pods").Name(r.pod.Name).MaxRetries(0).Do(ctx).Error()
}

func (s *Service) missingPermission(plainDelete bool, namespace string) *fault.Error {
	if plainDelete {
		return s.conn.MissingPermission("delete", "pods in namespace "+namespace)
	}
	return s.conn.MissingPermission("create", "pods/eviction in namespace "+namespace)
}
