package api

import (
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/maintenance/policy"
)

// Policy starts a maintenance in each window. A PUT takes it back as it was read, and ignores all that follows its Spec.
type Policy struct {
	policy.Spec
	Source PolicySource `json:"source"`
	// File is null for one from a request, and EditedBy for one from a file.
	File     *string   `json:"file"`
	EditedBy *string   `json:"editedBy"`
	Edited   time.Time `json:"edited"`
	// NextWindow is when the window opens, or has opened, in which it may next start a maintenance. Both are null while it is disabled.
	NextWindow       *time.Time `json:"nextWindow"`
	NextWindowCloses *time.Time `json:"nextWindowCloses"`
	// HeldBy says why it starts nothing until a person acts.
	HeldBy *string `json:"heldBy"`
	// Picked counts the nodes that it is about. Unchecked names those whose check has yet to run.
	Picked    int           `json:"picked"`
	Due       []DueNode     `json:"due"`
	Unknown   []UnknownNode `json:"unknown"`
	Unchecked []string      `json:"unchecked"`
	Warnings  []string      `json:"warnings"`
	// Maintenances has the IDs of the last 50, the newest first.
	Maintenances []string `json:"maintenances"`
	YAML         string   `json:"yaml"`
}

// PolicySource says whether a file or a request has given a policy.
type PolicySource string

// Policies is a page of them, and all files that can't be used.
type Policies struct {
	List[Policy]
	Problems []policy.FileProblem `json:"problems"`
}

// DueNode is one that a policy is going to take. NotBefore is null once minIntervalSeconds has passed since its last turn.
type DueNode struct {
	Node      string     `json:"node"`
	Pool      *string    `json:"pool"`
	Policy    string     `json:"policy"`
	Since     time.Time  `json:"since"`
	NotBefore *time.Time `json:"notBefore"`
}

// UnknownNode is one whose check has given no verdict. Cause is null for all but admins.
type UnknownNode struct {
	Node   string    `json:"node"`
	Pool   *string   `json:"pool"`
	Policy string    `json:"policy"`
	Since  time.Time `json:"since"`
	Cause  *string   `json:"cause"`
}

func dueNodeOf(n policy.DueNode) DueNode {
	return DueNode{n.Name, orNull(n.Pool), n.Policy, n.Since, timeOrNull(n.NotBefore)}
}

func unknownNodeOf(n policy.UnknownNode) UnknownNode {
	return UnknownNode{n.Name, orNull(n.Pool), n.Policy, n.Since, orNull(n.Cause)}
}

func policyOf(status policy.Status) Policy {
	return Policy{
		Spec: status.Spec, Source: lo.Ternary[PolicySource](status.File == "", "api", "file"), File: orNull(status.File), EditedBy: orNull(status.EditedBy), Edited: status.Edited,
		NextWindow: timeOrNull(status.Next.Opens), NextWindowCloses: timeOrNull(status.Next.Closes), HeldBy: orNull(status.HeldBy.String()),
		Picked: status.Picked, Due: each(status.Due, dueNodeOf), Unknown: each(status.Unknown, unknownNodeOf), Unchecked: each(status.Unchecked, same),
		Warnings: each(status.Warnings(), same), Maintenances: each(status.Maintenances, same), YAML: status.Spec.YAML(),
	}
}

func (a *API) listPolicies(r request) (Policies, error) {
	page, err := pageOf(r, a.Query.Policies(r.caller()), policyOf)
	return Policies{page, each(a.Query.PolicyFileProblems(r.caller()), same)}, err
}

func (a *API) getPolicy(r request) (Policy, error) { return a.policyAfter(r, r.name(), nil) }

// policyAfter answers a change with the policy as it then stands.
func (a *API) policyAfter(r request, name string, changeErr error) (Policy, error) {
	if changeErr != nil {
		return Policy{}, changeErr
	}
	status, err := a.Query.Policy(r.caller(), name)
	if err != nil {
		return Policy{}, err
	}
	return policyOf(status), nil
}

func (a *API) previewPolicy(r request, body policy.Spec) (Policy, error) {
	status, err := a.Query.PreviewPolicy(r.caller(), body)
	if err != nil {
		return Policy{}, err
	}
	return policyOf(status), nil
}

func (a *API) createPolicy(r request, body policy.Spec) (Policy, error) {
	err := a.Policies.Create(r.ctx(), r.caller(), body)
	if err == nil {
		a.setLocation(r, "/policies/"+body.Name)
	}
	return a.policyAfter(r, body.Name, err)
}

func (a *API) replacePolicy(r request, body Policy) (Policy, error) {
	return a.policyAfter(r, r.name(), a.Policies.Replace(r.ctx(), r.caller(), r.name(), body.Spec))
}

func (a *API) deletePolicy(r request, _ ignoredBody) (noContent, error) {
	return noContent{}, a.Policies.Delete(r.ctx(), r.caller(), r.name())
}

func (a *API) resumePolicy(r request, _ noBody) (Policy, error) {
	return a.policyAfter(r, r.name(), a.Policies.Resume(r.ctx(), r.caller(), r.name()))
}
