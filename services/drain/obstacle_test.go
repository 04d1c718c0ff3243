package drain

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
)

func TestWhatTheAPIServersAnswerMeans(t *testing.T) {
	c := clustertest.New("a")
	c.Run("web", "a")
	c.SetBudget("web", 0)
	s := &Service{model: c.Model, conn: &cluster.Connection{Name: "lab"}}
	pods := schema.GroupResource{Resource: "pods"}
	withCause := func(err *apierrors.StatusError, cause metav1.CauseType) error {
		err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: cause}}
		return err
	}
	for _, test := range []struct {
		err  error
		want obstacle
	}{
		{apierrors.NewNotFound(pods, "web-0"), obstacle{}},
		{apierrors.NewConflict(pods, "web-0", errors.New("another UID")), obstacle{}},
		{withCause(apierrors.NewTooManyRequests("no", 10), policyv1.DisruptionBudgetCause), obstacle{message: quote("PodDisruptionBudget web allows no disruption, and can't open"), byBudget: true}},
		{apierrors.NewTooManyRequests(`admission webhook "db" denied the request`, 10), obstacle{message: quote("Refused: admission webhook")}},
		{apierrors.NewTooManyRequests("slow down", 7), obstacle{message: quote("The API server is throttling"), retryAfter: 7 * time.Second}},
		{apierrors.NewTooManyRequests("slow down", 3600), obstacle{message: quote("The API server is throttling"), retryAfter: 30 * time.Second}},
		{withCause(apierrors.NewForbidden(pods, "web-0", errors.New("no")), corev1.NamespaceTerminatingCause), obstacle{message: quote("Namespace shop is terminating")}},
		{apierrors.NewInternalError(errors.New("it has more than one PodDisruptionBudget")), obstacle{message: quote("More than one PodDisruptionBudget"), nonRetryable: true}},
		{apierrors.NewForbidden(pods, "web-0", errors.New(`User "x" cannot create resource "pods/eviction"`)), obstacle{message: quote("Nodeyard's Kubernetes user may not create pods/eviction"), nonRetryable: true}},
		{apierrors.NewServiceUnavailable("later"), obstacle{message: quote("The API server answered: later.")}},
		{context.DeadlineExceeded, obstacle{message: quote("The API server did not answer.")}},
	} {
		got := *s.removalObstacle(removal{pod: c.Node("a").Pods[0], evictionVersion: "policy/v1"}, test.err)
		if !test.want.message.IsZero() && strings.HasPrefix(got.message.String(), test.want.message.String()) {
			got.message, got.nextStep = test.want.message, phrase.Message{}
		}
		if got != test.want {
			t.Errorf("%v gives %+v, want %+v", test.err, got, test.want)
		}
	}
}
