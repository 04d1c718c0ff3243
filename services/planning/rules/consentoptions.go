package rules

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// This file converts between a Consent and its JSON form, which is some of the fields of Options.

// The names of the options that give consent.
const (
	OptionForce              = "force"
	OptionDeleteEmptyDirData = "deleteEmptyDirData"
	OptionAllowUnreplaced    = "allowUnreplaced"
	OptionEvictProtected     = "evictProtected"
	OptionForceOutFor        = "forceOutFor"
	OptionIgnoreDaemonSets   = "ignoreDaemonSets"
)

var optionOfLoss = map[Loss]string{
	LossUnmanaged:    OptionForce,
	LossEmptyDir:     OptionDeleteEmptyDirData,
	LossProtection:   OptionEvictProtected,
	LossDaemonSet:    OptionIgnoreDaemonSets,
	LossWork:         OptionAllowUnreplaced,
	LossNotMadeAgain: OptionAllowUnreplaced,
	LossPending:      OptionAllowUnreplaced,
	LossForcedOut:    OptionForceOutFor,
}

// Option names the option of a drain that accepts the loss. It is empty if a drain needs no consent for it.
func (l Loss) Option() string { return optionOfLoss[l] }

// consent reads the options that give consent.
func (o Options) consent() (consent Consent) {
	if o.Force {
		objects := narrowed(o.ConsentFor, o.ForceFor)
		consent = consent.With(LossUnmanaged, objects...).With(LossWork, objects...)
	}
	if o.DeleteEmptyDirData {
		consent = consent.With(LossEmptyDir, narrowed(o.ConsentFor, nil)...)
	}
	if o.AllowUnreplaced {
		objects := narrowed(o.ConsentFor, o.UnreplacedFor)
		consent = consent.With(LossWork, objects...).With(LossNotMadeAgain, objects...).With(LossPending, objects...)
	}
	return consent.With(LossProtection, o.EvictProtected...).With(LossForcedOut, o.ForceOutFor...)
}

// narrowed lists the objects that both lists have. A nil list narrows nothing.
func narrowed(first, second []types.UID) []types.UID {
	switch {
	case first == nil && second == nil:
		return []types.UID{AnyPod}
	case first == nil:
		return second
	case second == nil:
		return first
	}
	return sets.New(first...).Intersection(sets.New(second...)).UnsortedList()
}

func (o Options) withoutConsent() Options {
	o.Force, o.DeleteEmptyDirData, o.AllowUnreplaced = false, false, false
	o.ConsentFor, o.ForceFor, o.UnreplacedFor = nil, nil, nil
	o.EvictProtected, o.ForceOutFor = nil, nil
	return o
}

// UpgradeOptions splits the options of a record of format 1 or 2. There, protected pods were evicted by default,
// and force and deleteEmptyDirData also covered the pods that came later.
func UpgradeOptions(stored Options) (Options, Consent) {
	stored.ProtectedPods = cmp.Or(stored.ProtectedPods, EvictProtected)
	return stored.withoutConsent(), stored.consent()
}

// OnlyConsent returns the options that give consent, and the defaults of all others.
func (o Options) OnlyConsent() Options {
	return Options{
		Force: o.Force, DeleteEmptyDirData: o.DeleteEmptyDirData, AllowUnreplaced: o.AllowUnreplaced,
		ConsentFor: o.ConsentFor, ForceFor: o.ForceFor, UnreplacedFor: o.UnreplacedFor,
		EvictProtected: o.EvictProtected, ForceOutFor: o.ForceOutFor,
	}
}

// Accepting returns the options with a consent written into them.
func (o Options) Accepting(consent Consent) Options {
	for loss, objects := range consent {
		named := slices.DeleteFunc(slices.Clone(objects), func(object types.UID) bool { return object == AnyPod })
		addTo := func(lists ...*[]types.UID) {
			for _, list := range lists {
				if len(named) > 0 {
					*list = union(*list, named)
				}
			}
		}
		switch loss.Option() {
		case OptionForce:
			o.Force = true
			addTo(&o.ConsentFor, &o.ForceFor)
		case OptionDeleteEmptyDirData:
			o.DeleteEmptyDirData = true
			addTo(&o.ConsentFor)
		case OptionAllowUnreplaced:
			o.AllowUnreplaced = true
			addTo(&o.ConsentFor, &o.UnreplacedFor)
		case OptionEvictProtected:
			addTo(&o.EvictProtected)
		case OptionForceOutFor:
			addTo(&o.ForceOutFor)
		case OptionIgnoreDaemonSets:
			o.IgnoreDaemonSets = new(true)
		}
	}
	return o
}

// uidLists has every list of UIDs in the options.
func (o *Options) uidLists() []*[]types.UID {
	return []*[]types.UID{&o.ConsentFor, &o.ForceFor, &o.UnreplacedFor, &o.ForceOutFor, &o.EvictProtected}
}

func (o Options) checkUIDLists() error {
	const lists = "consentFor, forceFor, unreplacedFor, forceOutFor and evictProtected"
	for _, list := range o.uidLists() {
		switch {
		case len(*list) > MaxPods:
			return badOption(lists+" each take at most %d UIDs.", MaxPods)
		case slices.ContainsFunc(*list, func(uid types.UID) bool { return len(uid) > maxUIDLength || uid == AnyPod }):
			return badOption(lists+" take pods' UIDs, which have at most %d characters and no wildcard.", maxUIDLength)
		}
	}
	return nil
}
