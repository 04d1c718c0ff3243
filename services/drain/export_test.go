package drain

import "context"

// Expire is the hourly clean-up, for a test that can't wait an hour.
func (s *Service) Expire(ctx context.Context) { s.expire(ctx) }
