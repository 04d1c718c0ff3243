package api

import (
	"time"

	"github.com/nodeyard/nodeyard/services/hosts/onboard"
	"github.com/nodeyard/nodeyard/services/query"
)

// Onboarding is a host's latest run of a recipe.
type Onboarding struct {
	State          onboard.State    `json:"state"`
	Message        string           `json:"message"`
	Recipe         string           `json:"recipe"`
	By             string           `json:"by"`
	Started        time.Time        `json:"started"`
	Ended          *time.Time       `json:"ended"`
	Survey         onboard.Survey   `json:"survey"`
	AwaitsApproval bool             `json:"awaitsApproval"`
	Steps          []OnboardingStep `json:"steps"`
}

// OnboardingStep is one step's state and output.
type OnboardingStep struct {
	Name  string            `json:"name"`
	State onboard.StepState `json:"state"`
	Log   string            `json:"log"`
}

// Recipe is what a host can be given.
type Recipe struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Steps       []string `json:"steps"`
}

func onboardingOf(o onboard.Onboarding) Onboarding {
	return Onboarding{
		State: o.State, Message: o.Message, Recipe: o.Recipe, By: o.By, Started: o.Started, Ended: timeOrNull(o.Ended), Survey: o.Survey, AwaitsApproval: o.AwaitsApproval,
		Steps: each(o.Steps, func(s onboard.Step) OnboardingStep { return OnboardingStep{s.Name, s.State, s.Log} }),
	}
}

func (a *API) listRecipes(r request) (List[Recipe], error) {
	return pageOf(r, a.Query.OnboardingSetup(r.caller()).Recipes, func(recipe onboard.Recipe) Recipe {
		return Recipe{recipe.Name, recipe.Description, each(recipe.Steps, func(s onboard.RecipeStep) string { return s.Name })}
	})
}

func (a *API) startOnboarding(r request, body onboard.Request) (Onboarding, error) {
	run, err := a.Onboard.Start(r.ctx(), r.caller(), r.name(), body)
	return onboardingOf(run), err
}

func (a *API) getOnboarding(r request) (Onboarding, error) {
	run, err := a.Query.Onboarding(r.ctx(), r.caller(), r.name())
	return onboardingOf(run), err
}

func (a *API) streamOnboarding(r request) (query.Stream[Onboarding], error) {
	updates, err := a.Query.OnboardingUpdates(r.ctx(), r.caller(), r.name())
	if err != nil {
		return nil, err
	}
	return eachMessage(updates, onboardingOf), nil
}

func (a *API) approveOnboarding(r request, _ noBody) (noContent, error) {
	return noContent{}, a.Onboard.Approve(r.ctx(), r.caller(), r.name())
}

func (a *API) cancelOnboarding(r request, _ noBody) (noContent, error) {
	return noContent{}, a.Onboard.Cancel(r.ctx(), r.caller(), r.name())
}

func (a *API) forgetHostKey(r request, _ noBody) (noContent, error) {
	return noContent{}, a.Onboard.ForgetKey(r.ctx(), r.caller(), r.name())
}
