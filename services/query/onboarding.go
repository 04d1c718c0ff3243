package query

import (
	"context"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/hosts/onboard"
)

// OnboardingSetup is what the server was configured to install.
type OnboardingSetup struct {
	// Enabled is false if it may connect to no address.
	Enabled bool
	Recipes []onboard.Recipe
}

// OnboardingSetup is the same for every caller.
func (s *Service) OnboardingSetup(access.Caller) OnboardingSetup {
	return OnboardingSetup{Enabled: s.from.Onboard.Enabled(), Recipes: s.from.Onboard.Recipes()}
}

// Onboarding returns a host's latest run. Its output is only for callers who may manage hosts.
func (s *Service) Onboarding(ctx context.Context, caller access.Caller, host string) (onboard.Onboarding, error) {
	if err := s.policy.Check(caller, access.ManageHosts); err != nil {
		return onboard.Onboarding{}, err
	}
	return s.from.Onboard.Get(ctx, caller, host)
}

// OnboardingUpdates streams a host's latest run as it is and after each change, and ends with the run.
func (s *Service) OnboardingUpdates(ctx context.Context, caller access.Caller, host string) (Stream[onboard.Onboarding], error) {
	run, err := s.Onboarding(ctx, caller, host)
	if err != nil {
		return nil, err
	}
	return whileStoreAnswers(s.from.Store, func(ctx context.Context, send func(onboard.Onboarding) error) error {
		return s.from.Onboard.Stream(ctx, run, send)
	}), nil
}
