package config

import (
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"
)

func redisURL(field **redis.Options) parser {
	return func(value string) error {
		// The library's error is dropped because it may quote the password. An unescaped # in a
		// password would silently cut the URL short.
		options, err := redis.ParseURL(value)
		if err != nil || strings.Contains(value, "#") {
			return errors.New("must be redis://USER:PASSWORD@HOST:PORT/DB, or rediss://… for TLS, with the password percent-encoded")
		}
		*field = options
		return nil
	}
}
