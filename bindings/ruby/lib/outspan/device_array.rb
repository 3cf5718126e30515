# frozen_string_literal: true

module Outspan
  # An array, or a live view of one of its rows. A negative index counts from the end.
  class DeviceArray < ForeignObject
    include Enumerable

    alias size length

    # An element or a row for an Integer, an Array of them for a Range, and a member for a name.
    def [](key)
      case key
      when Integer then at(key)
      when Range then positions_in(key).map { |index| at(index) }
      when Symbol, String then super
      else raise ArgumentError, "An index cannot be of class #{key.class}. Give an Integer or a Range."
      end
    end

    def each
      return enum_for(:each) { length } unless block_given?

      length.times { |index| yield at(index) }
      self
    end

    def empty? = length.zero?

    def last = empty? ? nil : at(-1)

    def to_ary = to_a

    private

    # As for an Array, a range may end beyond the last element.
    def positions_in(range)
      first = position_of(range.begin || 0)
      unless first.between?(0, length)
        raise IndexError, "The range #{range} starts outside the array, which has #{length} elements."
      end

      first...[end_of(range), length].min
    end

    def end_of(range)
      return length if range.end.nil?

      position_of(range.end) + (range.exclude_end? ? 0 : 1)
    end

    def position_of(bound)
      unless bound.is_a?(Integer)
        raise ArgumentError, "A range cannot have the bound #{bound.inspect}. Give Integers."
      end

      bound.negative? ? bound + length : bound
    end
  end
end
