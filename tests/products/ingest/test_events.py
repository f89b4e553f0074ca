import ctypes
import random
from contextlib import closing

import pytest
from confluent_kafka import Consumer, KafkaError, TopicPartition, cimpl
from django.utils import timezone

from engine.addresses import AddressGuard, AddressRefused
from engine.lake import LakeTable
from engine.manifests import EventConfig
from engine.sources.connectors import kafka
from engine.sources.connectors.kafka import Kafka
from engine.sources.errors import InputRejected, InputUnavailable
from products.ingest import actions
from products.ingest.fetching import fetch_for
from products.ingest.models import DeadLetter, InputState
from products.ingest.tasks import watch_source
from products.ingest.writer import InputWriter
from tenants.errors import Conflict
from tests.products.ingest import servers
from tests.support.command import akili_as
from tests.support.products import connector_input, product, product_input
from tests.support.web import Api, signed_in


def consumed(topic, **config):
    return connector_input("orders", "source", "event", topic=topic.name, **config)


@pytest.mark.parametrize("moment", [(LakeTable, "overwrite"), (InputWriter, "record_commit")], ids=["before", "after"])
def test_good_messages_arrive_once_and_a_broken_one_is_a_dead_letter(topic, make_input, crash, moment):
    topic.send({"id": 1}, None, '{"id": ', {"id": 2})
    orders = make_input(consumed(topic))
    with crash(*moment):
        orders.sync()
    orders.sync()
    orders.sync()
    assert orders.rows() == [(1,), (2,)]
    assert [(letter.offset, letter.text) for letter in DeadLetter.objects.all()] == [(2, '{"id": ')]


def test_no_message_can_spoil_a_column_or_block_the_topic(topic, make_input):
    orders = make_input(consumed(topic, primary_key="id", columns={"day": "date"}))
    topic.send({"id": 1, "amount": 5})
    orders.sync()
    broken = [b"\xff\0", "[1]", {"amount": 1}, {"id": 3, "amount": "lots"}, {"id": 4, "day": "soon"}]
    broken += ['{"id": 5, "ID": 6}', '{"id": 7, "note": "\\ud800"}', "[" * 5000]
    topic.send(*broken, {"id": 1, "amount": "2.5"})
    topic.send({"id": 2, "tags": ["new"]}, partition=1)
    assert orders.sync().warnings == ["Column tags is new.", "8 broken messages are dead letters."]
    assert orders.rows() == [(1, 2.5, None, None), (2, None, None, '["new"]')]


def test_a_reset_reads_the_topic_again_without_doubling_it(topic, make_input):
    orders = make_input(consumed(topic))
    with pytest.raises(InputUnavailable, match="No row has come"):
        orders.sync()
    topic.send({"id": 1})
    orders.sync()
    topic.send({"id": 2})
    assert orders.sync().rows == 1
    actions.reset_input(orders.table, "orders", actor=orders.actor)
    assert orders.sync().rows == 2
    assert orders.rows() == [(1,), (2,)]


@pytest.mark.parametrize(("count", "sign"), [(1, "ends before the stored offset"), (3, "has another message")])
def test_a_topic_that_was_made_again_is_rejected_until_a_reset(topic, make_input, monkeypatch, count, sign):
    topic.send({"id": 1}, {"id": 2})
    orders = make_input(consumed(topic))
    orders.sync()
    anew = f"{topic.name}-new"  # the mock cluster cannot delete one
    topic.send(*({"id": 10 + number} for number in range(count)), to=anew)
    monkeypatch.setattr(kafka, "_config", lambda fetch: EventConfig(topic=anew))
    with pytest.raises(InputRejected, match=sign):
        orders.sync()
    actions.reset_input(orders.table, "orders", actor=orders.actor)
    assert orders.sync().rows == count


def test_a_consumer_group_is_told_what_is_stored_until_another_consumer_commits_there(topic, make_input):
    orders = make_input(consumed(topic, consumer_group="billing"))
    with closing(Consumer({"bootstrap.servers": topic.brokers, "group.id": "billing"})) as other:

        def committed():
            return other.committed([TopicPartition(topic.name, 0)], timeout=60)[0].offset

        for count in (1, 2):
            topic.send({"id": count})
            assert (orders.sync().warnings, committed()) == ([], count)
        other.commit(offsets=[TopicPartition(topic.name, 0, 2)], asynchronous=False)
        topic.send({"id": 3})
        assert "another consumer's offsets" in orders.sync().warnings[0]
        assert (committed(), len(orders.rows())) == (2, 3)


def test_a_tombstone_deletes_its_row(topic, make_input):
    orders = make_input(consumed(topic, primary_key="id") | {"fitness": [{"type": "schema_match"}]})
    for number in range(1, 6):
        topic.send({"id": number, "fee": 5}, key=str(number))
    topic.send(None, key="1")
    orders.sync()
    for key in ("2", '{"id": 3}', "99", None):
        topic.send(None, key=key)
    assert (orders.sync().warnings, orders.rows()) == ([], [(4, 5), (5, 5)])
    topic.send(None, {"id": 4, "fee": 6}, key="4")
    topic.send({"id": 5, "fee": 7}, None, key="5")
    assert (orders.sync().warnings, orders.rows()) == ([], [(4, 6)])


def test_a_tombstone_whose_key_is_not_the_primary_key_is_a_dead_letter_and_deletes_no_other_row(topic, make_input):
    orders = make_input(consumed(topic, primary_key="id"))
    topic.send({"id": 1, "customer": 2}, key="2")
    topic.send({"id": 2, "customer": 3}, key="3")
    orders.sync()
    topic.send(None, key="2")
    orders.sync()
    letter = DeadLetter.objects.get()
    assert (orders.rows(), "keys are not the primary_key" in letter.cause) == ([(1, 2), (2, 3)], True)
    actions.replay_dead_letter(letter, actor=orders.actor, corrected='{"id": 1, "__deleted": true}')
    orders.sync()
    assert (orders.rows(), statuses()) == ([(2, 3)], ["replayed"])


def test_after_any_upserts_deletes_and_noise_the_rows_are_the_topics_latest(topic, make_input):
    chance, latest = random.Random(1), {100: 0}
    topic.send({"id": 100, "fee": 0}, key="100")
    orders = make_input(consumed(topic, primary_key="id"))
    for _ in range(6):
        for key in chance.choices(range(8), k=chance.randrange(8)):
            value = chance.choice([None, "noise", {"id": key, "fee": chance.randrange(99)}, {"id": key, "fee": 1}])
            topic.send(value, key=str(key), partition=key % 3)
            if value is None:
                latest.pop(key, None)
            elif value != "noise":
                latest[key] = value["fee"]
        orders.sync()
        assert orders.rows() == sorted(latest.items())


def overflow(topic, first_id):
    """The mock cluster keeps 5 MB of a partition, and then drops its oldest messages as retention does."""
    for number in range(first_id, first_id + 8):
        topic.send({"id": number, "text": "x" * 900_000})


def test_messages_that_expired_unread_are_rejected_until_a_reset_or_until_they_may_be_skipped(topic, make_input):
    orders = make_input(consumed(topic))
    topic.send({"id": 0, "text": "a"})
    orders.sync()
    overflow(topic, 1)
    for _ in range(2):
        with pytest.raises(InputRejected, match=r"dropped 3 unread messages\. Reset the input"):
            orders.sync()
    assert orders.rows() == [(0, "a")]
    actions.reset_input(orders.table, "orders", actor=orders.actor)
    orders.sync()
    overflow(topic, 11)
    orders.redeploy(consumed(topic, expired_messages="skip"))
    assert orders.sync().warnings == ["The topic dropped 3 unread messages."]
    assert orders.stored()["id"].to_pylist() == [*range(4, 9), *range(14, 19)]


@pytest.mark.parametrize("group", [None, "billing"])
def test_a_user_with_no_right_to_any_group_can_read(register, make_input, monkeypatch, group):
    monkeypatch.setattr(kafka, "_COMMIT_SECONDS", 1)
    cluster, library, find_coordinator = servers.kafka(), ctypes.CDLL(cimpl.__file__), 10
    [broker] = cluster.list_topics("orders", timeout=60).brokers.values()
    cluster.produce("orders", '{"id": 1}')
    assert cluster.flush(60) == 0
    library.rd_kafka_handle_mock_cluster.restype = ctypes.c_void_p
    mock = library.rd_kafka_handle_mock_cluster(ctypes.c_void_p.from_address(id(cluster) + object.__basicsize__))
    refusals = (ctypes.c_int * 100)(*[KafkaError.GROUP_AUTHORIZATION_FAILED] * 100)
    library.rd_kafka_mock_push_request_errors_array(
        ctypes.c_void_p(mock), find_coordinator, ctypes.c_size_t(len(refusals)), refusals
    )
    register("kafka", brokers=f"{broker.host}:{broker.port}")
    named = {"consumer_group": group} if group else {}
    assert make_input(connector_input("orders", "source", "event", topic="orders", **named)).sync().rows == 1


def test_a_message_in_a_schema_registrys_framing_is_told_apart(topic, make_input):
    topic.send({"id": 1}, b'\0\0\0\0\1{"id": 2}')
    make_input(consumed(topic)).sync()
    assert "schema_registry_url" in DeadLetter.objects.get().cause


def test_a_new_message_on_a_topic_starts_a_run(topic, mesh):
    orders = mesh.deploy(product(inputs=[consumed(topic)]))
    topic.send({"id": 1, "amount": 5})
    watch_source.wake_due()
    mesh.work()
    assert orders.rows() == [{"id": 1, "amount": 5}]
    runs = orders.statuses()
    InputState.objects.update(watched_at=None)
    watch_source.wake_due()
    mesh.work()
    assert orders.statuses() == runs


@pytest.mark.parametrize("mend", ["replay", "acknowledge"])
def test_dead_letters_are_an_incident_and_the_product_says_that_it_is_missing_rows(topic, mesh, developer, mend):
    mesh.deploy(product(inputs=[consumed(topic)]), product("below", inputs=[product_input("orders")]))
    api, orders = Api(developer), mesh["orders"]
    topic.send({"id": 1, "amount": 5})
    orders.run()
    topic.send(b"\0secret", b"\0secret")
    orders.run()
    [incident] = api.data("/incidents")
    assert incident["title"] == "orders is missing rows: its input orders has dead letters"
    assert "secret" not in str([incident, api.data("/notifications"), api.data("/products/orders/why")])
    assert (api.data("/products/orders")["missing_rows"], api.data("/products/below/why")["state"]) == (2, "incomplete")
    assert (
        "is missing rows: orders could not read 2 messages" in signed_in(developer).get("/products/sales/orders").text
    )
    then = timezone.now().isoformat()

    for number, letter in enumerate(DeadLetter.objects.all(), 2):
        if mend == "replay":
            actions.replay_dead_letter(letter, actor=developer, corrected=f'{{"id": {number}, "amount": 1}}')
        else:
            actions.acknowledge_dead_letter(letter, actor=developer)
    mesh.work()
    assert (api.data("/incidents"), api.data("/products/orders")["missing_rows"]) == ([], 0)
    assert [api.data("/products/orders/why", **at)["state"] for at in ({}, {"at": then})] == ["fresh", "incomplete"]


def test_the_command_says_that_a_product_is_missing_rows(topic, mesh, developer, live_server):
    topic.send({"id": 1, "amount": 5}, "noise")
    mesh.deploy(product(inputs=[consumed(topic)])).run()
    assert "published, missing rows (1 dead letter)" in akili_as(developer, live_server)("status", "orders").out


def statuses():
    return list(DeadLetter.objects.order_by("offset").values_list("status", flat=True))


@pytest.mark.parametrize("moment", [(LakeTable, "append"), (InputWriter, "record_commit")], ids=["before", "after"])
def test_one_dead_letter_is_replayed_exactly_once_and_another_acknowledged(topic, make_input, crash, moment):
    topic.send({"id": 1}, '{"id": 2', "noise", '{"id": 4')
    orders = make_input(consumed(topic))
    orders.sync()
    cut, noise, _ = DeadLetter.objects.order_by("offset")
    actions.replay_dead_letter(cut, actor=orders.actor, corrected='{"id": 2}')
    actions.acknowledge_dead_letter(noise, actor=orders.actor)
    with crash(*moment):
        orders.sync()
    orders.sync()
    assert (orders.rows(), statuses()) == ([(1,), (2,)], ["replayed", "acknowledged", "open"])
    with pytest.raises(Conflict, match="replayed already"):
        actions.replay_dead_letter(cut, actor=orders.actor)


def test_a_replay_that_fails_is_open_again_until_the_input_can_take_it(topic, make_input):
    topic.send({"id": 1, "code": 7}, {"id": 2, "code": "x"})
    orders = make_input(consumed(topic, columns={"code": "integer"}))
    orders.sync()
    actions.replay_dead_letter(DeadLetter.objects.get(), actor=orders.actor)
    orders.sync()
    assert statuses() == ["open"]
    orders.redeploy(consumed(topic, columns={"code": "string"}))
    actions.replay_dead_letter(DeadLetter.objects.get(), actor=orders.actor)
    orders.sync()
    assert (orders.rows(), statuses()) == ([(1, "7"), (2, "x")], ["replayed"])


def test_a_message_that_is_read_again_after_a_reset_cannot_be_replayed_too(topic, make_input):
    topic.send({"id": 1}, {"id": "x"})
    orders = make_input(consumed(topic, columns={"id": "integer"}))
    orders.sync()
    actions.replay_dead_letter(DeadLetter.objects.get(), actor=orders.actor)
    orders.redeploy(consumed(topic))
    actions.reset_input(orders.table, "orders", actor=orders.actor)
    orders.sync()
    assert (orders.rows(), statuses()) == ([("1",), ("x",)], [])


def test_a_broker_whose_name_changes_its_address_after_the_check_is_not_reached(topic):
    # The guard is told of a public address, and the client's own look-up then gives the test's broker.
    connection = Kafka(brokers=topic.brokers.replace("127.0.0.1", "localhost"))
    with pytest.raises(AddressRefused, match="localhost is a private or loopback address"):
        connection.test(AddressGuard(resolver=lambda host: ["93.184.215.14"]))


def test_the_brokers_that_a_cluster_names_are_checked_as_they_are_reached(topic, make_input, monkeypatch):
    class OnlyByName(AddressGuard):
        def resolve(self, host):
            return []

        def check(self, host, text):
            if host != "localhost":
                raise AddressRefused(f"{host} is refused.")

    monkeypatch.setattr(kafka, "CONNECT_SECONDS", 2)
    topic.send({"id": 1})
    orders = make_input(consumed(topic))
    connection = Kafka(brokers=topic.brokers.replace("127.0.0.1", "localhost"))
    with pytest.raises(AddressRefused):
        connection.sample(fetch_for([orders.table.definition], orders.input, orders.scratch), OnlyByName(), 1)
