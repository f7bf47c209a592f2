"""Saves a profile as the API would."""

from feedmill.control.actor import Actor
from feedmill.control.profiles import PROFILES, NewProfile


def save(tenant, **profile):
    body = NewProfile.model_validate({"profileId": "own"} | profile)
    return PROFILES.create(Actor("ann", tenant), (), body).profile_id
