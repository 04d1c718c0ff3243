package api

import (
	"context"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/visit"
	"github.com/nodeyard/nodeyard/services/onboard"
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

// ListRecipes lists the recipes.
func (a *API) ListRecipes(c echo.Context) error {
	return answerList(c, a.Onboard.Recipes(), func(r onboard.Recipe) Recipe {
		return Recipe{r.Name, r.Description, each(r.Steps, func(s onboard.RecipeStep) string { return s.Name })}
	})
}

// StartOnboarding starts a run.
func (a *API) StartOnboarding(c echo.Context) error {
	request, err := decode[onboard.Request](c)
	if err != nil {
		return err
	}
	o, err := a.Onboard.Start(c.Request().Context(), visit.Of(c).Caller, c.Param("name"), request)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusAccepted, onboardingOf(o))
}

// GetOnboarding returns a host's latest run.
func (a *API) GetOnboarding(c echo.Context) error {
	o, err := a.Onboard.Get(c.Request().Context(), visit.Of(c).Caller, c.Param("name"))
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, onboardingOf(o))
}

// StreamOnboarding sends a run over a websocket after each change, and closes normally when it has ended.
func (a *API) StreamOnboarding(c echo.Context) error {
	o, err := a.Onboard.Get(c.Request().Context(), visit.Of(c).Caller, c.Param("name"))
	if err != nil {
		return err
	}
	return a.Sockets.serve(c, func(ctx context.Context, s *socket) error {
		return a.Onboard.Stream(ctx, o, func(o onboard.Onboarding) error { return send(s, onboardingOf(o)) })
	})
}

// ApproveOnboarding lets a run go on after its survey.
func (a *API) ApproveOnboarding(c echo.Context) error { return actOnName(c, a.Onboard.Approve) }

// CancelOnboarding stops a run.
func (a *API) CancelOnboarding(c echo.Context) error { return actOnName(c, a.Onboard.Cancel) }

// ForgetHostKey unpins a host's SSH key.
func (a *API) ForgetHostKey(c echo.Context) error { return actOnName(c, a.Onboard.ForgetKey) }
