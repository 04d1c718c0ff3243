package cluster

import (
	"context"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation"
)

// ReadNodeState asks the API server for a node, bypassing the model.
func (c *Connection) ReadNodeState(ctx context.Context, name string) (*NodeState, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, NoSuchNode(name)
	}
	node, err := c.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, NoSuchNode(name)
	}
	if err != nil {
		return nil, c.Explain(err, "get", "nodes")
	}
	return NewNodeState(node), nil
}

// ReadNode asks the API server for a node and its pods, bypassing the model. The
// node is read last, so its state holds for the moment of the pod list too.
func (c *Connection) ReadNode(ctx context.Context, model *Model, name string) (*Node, error) {
	list, err := c.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("spec.nodeName", name).String(),
	})
	if err != nil {
		return nil, c.Explain(err, "list", "pods")
	}
	state, err := c.ReadNodeState(ctx, name)
	if err != nil {
		return nil, err
	}
	pods := make([]*Pod, len(list.Items))
	for i := range list.Items {
		pods[i] = model.NewPod(&list.Items[i])
	}
	slices.SortFunc(pods, byKey)
	return newNode(state, pods), nil
}

// May asks whether Nodeyard's Kubernetes user may do something.
func (c *Connection) May(ctx context.Context, action authorizationv1.ResourceAttributes) (bool, error) {
	review, err := c.Client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &action},
	}, metav1.CreateOptions{})
	if err != nil {
		return false, c.Explain(err, "create", "selfsubjectaccessreviews")
	}
	return review.Status.Allowed, nil
}

// Username is whom the cluster takes the connection's credentials for.
func (c *Connection) Username(ctx context.Context) (string, error) {
	review, err := c.Client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return "", c.Explain(err, "create", "selfsubjectreviews")
	}
	return review.Status.UserInfo.Username, nil
}

// ReviewToken asks whose a token is.
func (c *Connection) ReviewToken(ctx context.Context, spec authenticationv1.TokenReviewSpec) (authenticationv1.TokenReviewStatus, error) {
	review, err := c.Client.AuthenticationV1().TokenReviews().Create(ctx, &authenticationv1.TokenReview{Spec: spec}, metav1.CreateOptions{})
	if err != nil {
		return authenticationv1.TokenReviewStatus{}, c.Explain(err, "create", "tokenreviews.authentication.k8s.io")
	}
	return review.Status, nil
}

// Review asks whether another user may do something.
func (c *Connection) Review(ctx context.Context, spec authorizationv1.SubjectAccessReviewSpec) (allowed bool, err error) {
	review, err := c.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
	if err != nil {
		return false, c.Explain(err, "create", "subjectaccessreviews.authorization.k8s.io")
	}
	return review.Status.Allowed, nil
}
