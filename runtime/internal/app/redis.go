package app

import (
	"github.com/dewee-mcp/dewee/runtime/internal/core/limit"
	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
)

// connectRedis adds no worker, since the calls that finish during a drain still hold slots.
func (a *App) connectRedis() {
	if a.config.Redis != nil {
		a.redis = limit.Connect(*a.config.Redis, a.Logger)
		a.closers = append(a.closers, a.redis.Close)
	}
}

func (a *App) redisState() api.RedisState {
	switch {
	case a.redis == nil:
		return api.RedisOff
	case a.redis.Reachable():
		return api.RedisConnected
	default:
		return api.RedisUnavailable
	}
}
