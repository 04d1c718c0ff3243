package api

import (
	"errors"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/hosts/onboard"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// Problem is an RFC 9457 problem.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   string `json:"code"`
	Detail string `json:"detail"`
	// Findings are the first 5,000 that lack consent. Options are the request's own, with the consent for all of them added.
	Findings []Finding      `json:"findings,omitempty"`
	Options  *rules.Options `json:"options,omitempty"`
	// Pods are the first 5,000 that an edit would have Kubernetes delete.
	Pods []Victim `json:"pods,omitempty"`
	// Despite are the members of the control plane that a down would have to name.
	Despite []string `json:"despite,omitempty"`
	// HostKey is the fingerprint that an SSH server showed.
	HostKey string `json:"hostKey,omitempty"`
}

// Finding is a loss that a person is asked to accept, and the pod that it is about.
type Finding struct {
	Code      rules.Code `json:"code"`
	Message   string     `json:"message"`
	Namespace string     `json:"namespace"`
	Name      string     `json:"name"`
	UID       types.UID  `json:"uid"`
	Node      string     `json:"node"`
}

// ProblemOf describes an error, with what a script needs in order to send its request again.
func ProblemOf(status int, title string, cause *fault.Error) Problem {
	problem := Problem{Type: "about:blank", Title: title, Status: status, Code: cause.Code, Detail: cause.Error()}
	if refusal, found := errors.AsType[*rules.ConsentError](cause); found {
		problem.Findings, problem.Options = each(atMostAList(refusal.Missing), findingOf), &refusal.Options
	}
	if refusal, found := errors.AsType[*nodes.DeletionsError](cause); found {
		problem.Pods = each(atMostAList(refusal.Deletions), victimOf)
	}
	if refusal, found := errors.AsType[*hosts.MembersOutError](cause); found {
		problem.Despite = refusal.Members
	}
	if seen, found := errors.AsType[*onboard.SeenKeyError](cause); found {
		problem.HostKey = seen.Fingerprint
	}
	return problem
}

func findingOf(loss rules.PodLoss) Finding {
	pod := loss.Pod
	return Finding{loss.Finding.Code, loss.Finding.Message(), pod.Namespace, pod.Name, pod.UID, pod.Node}
}
