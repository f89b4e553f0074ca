from contextlib import closing

import pytest
from confluent_kafka import Consumer, TopicPartition

from engine.lake import LakeTable
from products.ingest import actions
from products.ingest.actions import InputUnavailable
from products.ingest.ledger import Ledger
from products.ingest.models import DeadLetter
from products.ingest.tasks import watch_sources
from tests.support.products import connector_input, product


def consumed(topic, **config):
    return connector_input("orders", "source", "event", topic=topic.name, **config)


@pytest.mark.parametrize("moment", [(LakeTable, "overwrite"), (Ledger, "follow")], ids=["before", "after"])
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
    assert orders.sync().warnings == ["8 broken messages are dead letters."]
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


def test_the_consumer_group_is_told_what_is_stored(topic, make_input):
    topic.send({"id": 1}, {"id": 2})
    make_input(consumed(topic, consumer_group="billing")).sync()
    with closing(Consumer({"bootstrap.servers": topic.brokers, "group.id": "billing"})) as consumer:
        assert consumer.committed([TopicPartition(topic.name, 0)], timeout=60)[0].offset == 2


def test_news_on_a_topic_starts_a_run(topic, mesh):
    orders = mesh.deploy(product(inputs=[consumed(topic)]))
    topic.send({"id": 1, "amount": 5})
    watch_sources()
    mesh.work()
    assert orders.rows() == [{"id": 1, "amount": 5}]
    runs = orders.statuses()
    watch_sources()
    mesh.work()
    assert orders.statuses() == runs
