package config

import (
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

func TestRedisURL(t *testing.T) {
	var options *redis.Options
	if err := redisURL(&options)("rediss://:hunter%232@cache.example.test:6380/3"); err != nil || options.Password != "hunter#2" || options.TLSConfig == nil {
		t.Errorf("got %v", err)
	}
	for _, bad := range []string{"cache:6379", "redis://:hunter2%zz@cache", "redis://:12#hunter2@cache", "redis://:12/hunter2@cache", "redis://cache?hunter2=1"} {
		if err := redisURL(&options)(bad); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", bad, err)
		}
	}
}
