def test_the_portal_is_not_healthy_without_a_worker(db, client):
    response = client.get("/health")
    assert response.status_code == 503
    assert response.json() == {"status": "down", "database": True, "redis": True, "worker": False}


def test_the_portal_is_healthy_once_a_worker_answers(worker, client):
    assert client.get("/health").status_code == 200


def test_a_worker_that_missed_the_first_ping_is_asked_again(client, db, monkeypatch):
    replies = iter([[], [{"runs@host": {"ok": "pong"}}]])
    monkeypatch.setattr("portal.health.app.control.ping", lambda **_: next(replies))
    assert client.get("/health").json()["worker"] is True
