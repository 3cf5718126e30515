# frozen_string_literal: true

module Outspan
  # The options, or a device's properties. It cannot be changed.
  class Map < ForeignObject
    include Enumerable

    def keys = foreign_members

    def key?(name) = foreign_member?(name)
    alias include? key?
    alias member? key?

    def size = keys.size
    alias length size

    def each
      return enum_for(:each) { size } unless block_given?

      keys.each { |name| yield [name, self[name]] }
      self
    end
  end
end
