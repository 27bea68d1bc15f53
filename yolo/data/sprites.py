"""Drawings for the synthetic sample, each on a transparent RGBA square of 256 pixels."""

import cv2
import numpy as np
from numpy.random import Generator

from yolo.core.boxes import Array

Colour = tuple[int, ...]
INK = (25, 25, 25, 255)
FURS = [(225, 150, 60), (130, 130, 135), (60, 55, 55), (235, 230, 220), (140, 95, 60)]
TOPPINGS = [(170, 35, 30), (50, 120, 45), (45, 35, 40), (215, 200, 170)]


def any_colour(generator: Generator) -> Colour:
    return (*generator.integers(20, 240, 3).tolist(), 255)


def _near(colour: Colour, generator: Generator) -> Colour:
    return (*(colour[:3] + generator.integers(-20, 21, 3)).clip(0, 255).tolist(), 255)


def _blank() -> Array:
    return np.zeros((256, 256, 4), dtype=np.uint8)


def _oval(canvas: Array, x: int, y: int, radii: tuple[int, int], colour: Colour) -> None:
    cv2.ellipse(canvas, (x, y), radii, 0, 0, 360, colour, cv2.FILLED)


def draw_cat(generator: Generator) -> Array:
    canvas, fur = _blank(), _near(FURS[generator.integers(len(FURS))], generator)
    stripe = (*(value * 2 // 3 for value in fur[:3]), 255)
    girth = int(generator.integers(45, 72))
    cv2.ellipse(canvas, (108 + girth, 170), (38, 55), 0, -60, 95, fur, 14)
    _oval(canvas, 112, 172, (girth, 68), fur)
    for y in range(145, 215, int(generator.integers(14, 30))):
        cv2.ellipse(canvas, (112, y), (girth - 16, 10), 0, 0, 180, stripe, 4)
    _oval(canvas, 112, 82, (48, 40), fur)
    for side in (-1, 1):
        ear = np.array([(112 + 12 * side, 50), (112 + 44 * side, 16), (112 + 46 * side, 72)])
        cv2.fillPoly(canvas, [ear], fur)
        _oval(canvas, 112 + 26 * side, 232, (18, 10), stripe)
        _oval(canvas, 112 + 19 * side, 76, (10, 8), (170, 215, 70, 255))
        _oval(canvas, 112 + 19 * side, 76, (3, 8), INK)
        for drop in (-8, 2, 12):
            cv2.line(canvas, (112 + 12 * side, 98), (112 + 58 * side, 98 + drop), INK)
    _oval(canvas, 112, 94, (6, 4), (230, 130, 140, 255))
    return canvas


def draw_bus(generator: Generator) -> Array:
    canvas, decks = _blank(), int(generator.integers(1, 3))
    roof, glass = 135 - 48 * decks, _near((170, 210, 230), generator)
    cv2.rectangle(canvas, (10, roof), (246, 180), any_colour(generator), cv2.FILLED)
    pitch = 228 // int(generator.integers(4, 8))
    for top in range(roof + 10, 130, 48):
        for left in range(18, 246 - pitch + 4, pitch):
            cv2.rectangle(canvas, (left, top), (left + pitch - 8, top + 30), glass, cv2.FILLED)
    cv2.line(canvas, (12, 148), (244, 148), any_colour(generator), 6)
    _oval(canvas, 240, 164, (5, 7), (255, 240, 130, 255))
    for x in (58, 198):
        _oval(canvas, x, 182, (21, 21), INK)
        _oval(canvas, x, 182, (9, 9), (190, 190, 190, 255))
    return canvas


def draw_pizza(generator: Generator) -> Array:
    canvas = _blank()
    for radius, colour in ((122, (200, 145, 75)), (108, (190, 60, 35)), (101, (240, 205, 105))):
        _oval(canvas, 128, 128, (radius, radius), _near(colour, generator))
    for _ in range(generator.integers(12, 32)):
        spot = 90 * np.sqrt(generator.random()) * np.exp(2j * np.pi * generator.random())
        radius, topping = (
            int(generator.integers(5, 14)),
            TOPPINGS[generator.integers(len(TOPPINGS))],
        )
        x, y = 128 + int(spot.real), 128 + int(spot.imag)
        _oval(canvas, x, y, (radius, radius), _near(topping, generator))
    for angle in np.linspace(0, np.pi, generator.integers(0, 5), endpoint=False):
        dx, dy = int(118 * np.cos(angle)), int(118 * np.sin(angle))
        cv2.line(canvas, (128 - dx, 128 - dy), (128 + dx, 128 + dy), (150, 90, 45, 255), 2)
    squashed = cv2.resize(canvas, (256, int(generator.integers(150, 257))))
    margin = 256 - len(squashed)
    return np.pad(squashed, ((margin // 2, margin - margin // 2), (0, 0), (0, 0)))


def draw_lookalike(generator: Generator) -> Array:
    """A clock or a house: round like a pizza or boxy like a bus, and of no class."""
    canvas, colour = _blank(), any_colour(generator)
    if generator.integers(2):
        _oval(canvas, 128, 128, (120, 120), colour)
        _oval(canvas, 128, 128, (104, 104), _near((235, 235, 230), generator))
        for mark in 92 * np.exp(2j * np.pi * np.arange(12) / 12):
            _oval(canvas, 128 + int(mark.real), 128 + int(mark.imag), (4, 4), INK)
        for hand in np.array([55, 80]) * np.exp(2j * np.pi * generator.random(2)):
            cv2.line(canvas, (128, 128), (128 + int(hand.real), 128 + int(hand.imag)), INK, 5)
    else:
        cv2.rectangle(canvas, (30, 110), (226, 235), colour, cv2.FILLED)
        cv2.fillPoly(canvas, [np.array([(12, 110), (128, 25), (244, 110)])], any_colour(generator))
        cv2.rectangle(canvas, (110, 170), (146, 235), INK, cv2.FILLED)
        glass = _near((170, 210, 230), generator)
        for left in (48, 168):
            cv2.rectangle(canvas, (left, 130), (left + 40, 165), glass, cv2.FILLED)
    return canvas


SPRITES = {"cat": draw_cat, "bus": draw_bus, "pizza": draw_pizza}
