package rules

import (
	"fmt"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// exclusiveClaims lists those of a pod's claims that are known to mount on only one node at a time.
func exclusiveClaims(model *cluster.Model, pod *cluster.Pod) (claims []Object) {
	for _, name := range pod.Claims {
		if claim := model.Claim(pod.Namespace, name); claim != nil && !claim.Shared {
			claims = append(claims, Object{Kind: KindClaim, Namespace: pod.Namespace, Name: name})
		}
	}
	return claims
}

// ClaimUsers goes with SharesVolume. Others counts the other pods that mount the claim.
type ClaimUsers struct {
	Claim  Object
	Others int
}

func (a ClaimUsers) message(Finding) string {
	return fmt.Sprintf("It shares claim %s with %s, and only one node at a time can mount that. "+
		"The scheduler doesn't keep them together, so a replacement may hang with a Multi-Attach error.", a.Claim.Name, phrase.Count(a.Others, "other pod"))
}

func sharesVolumeRule(r *Review, removal Removal) (Finding, bool) {
	if removal.Unschedulable {
		return Finding{}, false
	}
	for _, claim := range exclusiveClaims(r.model, removal.Pod) {
		if users := r.usersOf(claim); users > 1 {
			return AboutPod(removal.Pod, SharesVolume, Warning, ClaimUsers{claim, users - 1}), true
		}
	}
	return Finding{}, false
}

// usersOf counts the running pods of the plan's nodes that mount a claim. No other node can have it meanwhile.
func (r *Review) usersOf(claim Object) int {
	if r.claimUsers != nil {
		return r.claimUsers[claim]
	}
	r.claimUsers = map[Object]int{}
	for _, node := range r.nodes {
		for _, pod := range node.Pods {
			if !pod.Active() {
				continue
			}
			for _, name := range lo.Uniq(pod.Claims) {
				r.claimUsers[Object{Kind: KindClaim, Namespace: pod.Namespace, Name: name}]++
			}
		}
	}
	return r.claimUsers[claim]
}
